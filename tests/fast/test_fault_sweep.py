"""Request number n fails, for every n."""

import itertools

import pytest

from tests.harness.cloud import BR_B, cmp1
from tests.harness.proxy import LOSE_REPLY, RESET, placement_error

FAULTS = {
    'refused': RESET,
    '500': placement_error(500, 'The database has gone away'),
    'reply lost': LOSE_REPLY,
}


def first_sync(cloud):
    return cmp1(b=None, packet_rate=9)


def change(cloud):
    cloud.report(cmp1(packet_rate=9))
    cloud.allocate(BR_B, 5)
    return cmp1(a=7, b=None, tunnel=8)


def fail_once(cloud, number, fault, verdicts):
    """Fail one request, and note what the agent says at each."""
    counter = itertools.count(1)

    def inject(request):
        verdicts.extend(cloud.sql('SELECT resources_synced FROM agents'))
        return fault if next(counter) == number else None

    return inject


@pytest.mark.parametrize(
    'fault',
    [
        pytest.param('refused', marks=pytest.mark.long),
        pytest.param('500', marks=pytest.mark.long),
        'reply lost',
    ],
)
@pytest.mark.parametrize('scene', [first_sync, change])
def test_every_run_ends_right_and_says_true_no_sooner(
    stepped_cloud, scene, fault
):
    cloud = stepped_cloud
    with cloud.plane.placement_db.begin() as connection:
        connection.exec_driver_sql(
            "DELETE FROM traits WHERE name LIKE 'CUSTOM%'"
        )
    cloud.add_hypervisor('cmp1')
    state = scene(cloud)
    saved = [cloud.save('neutron'), cloud.save('placement')]
    with cloud.proxy.recording() as requests:
        assert cloud.report(state)['state'] == 'synced'
    right = cloud.tree()
    assert len(requests) > 10

    for number in range(1, len(requests) + 1):
        for restore in saved:
            restore()
        verdicts = []
        with cloud.proxy.injecting(
            fail_once(cloud, number, FAULTS[fault], verdicts)
        ):
            sync = cloud.report(state)
        assert set(verdicts) == {(None,)}, number
        assert sync['resources_synced'] is False, number
        assert cloud.report(state)['resources_synced'] is True, number
        assert cloud.tree() == right, number
