"""A value that no database or Placement takes is the caller's fault."""

import pytest

from tests.harness.cloud import BR_B, PROVIDERS, SYNCS, cmp1

ODD_IDS = ['0' * 32 + '----', '-' * 36, '{' + '0' * 32 + '}', 'x' * 300, '網']


@pytest.mark.parametrize('path', [SYNCS, PROVIDERS])
def test_no_limit_and_no_id_is_a_server_error(cloud, synced, path):
    cloud.restart({'DEFAULT': {'pagination_max_limit': '-1'}})
    key = path.rpartition('/')[2].replace('-', '_')
    everything = cloud.neutron.call('GET', path)[key]
    for limit in (2**31, 2**63, 2**64, 10**30):
        found = cloud.neutron.call('GET', path, params={'limit': limit})
        assert found[key] == everything
    for odd in ODD_IDS:
        assert cloud.neutron.request('GET', f'{path}/{odd}').status_code == 404
        assert cloud.neutron.call('GET', path, params={'id': odd})[key] == []
        query = {'marker': odd, 'limit': 1}
        assert (
            cloud.neutron.request('GET', path, params=query).status_code == 404
        )


def test_an_odd_id_prunes_nothing(cloud, synced):
    cloud.report(cmp1(b=None))
    for odd in ODD_IDS:
        reply = cloud.neutron.request('DELETE', f'{PROVIDERS}/{odd}')
        assert reply.status_code == 404
    assert cloud.provider(BR_B)
