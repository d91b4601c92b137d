"""A value that no database or Placement takes is the caller's fault."""

import pytest

from tests.harness.cloud import BR_B, PROVIDERS, SYNCS, cmp1

ODD_IDS = ['0' * 32 + '----', '-' * 36, '{' + '0' * 32 + '}', 'x' * 300, '網']
FILTERS = {
    'syncs': 'id state trigger error_code',
    'providers': 'id parent_id agent_id',
    'events': 'action trigger agent_id provider_id request_id',
    'capacities': 'id kind resource_class',
    'allocations': 'id finding consumer_id provider_id',
    'status_reports': 'id level',
    'metrics': 'id type',
}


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


def test_codes_and_ids_filter_in_any_letter_case(cloud, run, synced):
    cloud.allocate(BR_B, 5)
    run('provider set --disable', BR_B)
    cloud.report(cmp1(a='ten'))
    for collection, names in FILTERS.items():
        key = f'agent_resource_{collection}'
        path = f'/v2.0/{key.replace("_", "-")}'
        rows = cloud.neutron.call('GET', path)[key]
        for name in names.split():
            value = [row[name] for row in rows if row[name]][-1]
            usual, swapped = (
                cloud.neutron.call(
                    'GET', path, params={name: each, 'fields': 'id'}
                )[key]
                for each in (value, value.swapcase())
            )
            assert usual and swapped == usual, (collection, name)
        if collection in (
            'syncs',
            'providers',
            'allocations',
            'status_reports',
        ):
            member = f'{path}/{rows[0]["id"].upper()}'
            assert cloud.neutron.request('GET', member).ok, member
