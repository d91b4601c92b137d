"""With reserve_withdrawn unset, the plugin asks Placement what it allows."""

import pytest

from tests.harness import liveness, proxy
from tests.harness.cloud import BR_A, EGRESS, RESERVES_TOTAL, TEN_G, cmp1

pytestmark = [
    pytest.mark.neutron({'rp_sync': {'reserve_withdrawn': None}}),
    pytest.mark.series,
    pytest.mark.stepped,
]
DAY = 86400


def wait(cloud, seconds):
    cloud.postpone_audit()
    cloud.tick(seconds)
    cloud.settle()


def close(cloud):
    """Close br-a with a server on it, and return that server."""
    server = cloud.allocate(BR_A, 1000)
    liveness.set_enabled(cloud, cmp1(), False)
    cloud.settle()
    return server


def is_total_reserved(cloud):
    cloud.resync(cmp1())
    reserved = cloud.read(BR_A, 'inventories')[EGRESS]['reserved']
    assert reserved in (TEN_G, TEN_G - 1000)
    return reserved == TEN_G


def refuse_moves(request):
    if request.path == '/allocations' and len(request.json) == 2:
        return proxy.placement_error(409, 'Unable to allocate inventory: ...')
    return None


@pytest.mark.smoke
def test_a_server_can_leave_a_closed_provider(cloud, synced):
    """On this Placement, which is 13 in the run on the oldest Neutron."""
    server, before = close(cloud), set(cloud.providers())
    assert not is_total_reserved(cloud)
    wait(cloud, 1)
    assert set(cloud.providers()) == before
    assert is_total_reserved(cloud) == RESERVES_TOTAL
    assert cloud.migrate(BR_A, server)


def test_it_asks_once_a_day_and_follows_the_answer(cloud, synced):
    close(cloud)
    with cloud.proxy.injecting(refuse_moves):
        wait(cloud, 1)
    with cloud.proxy.recording() as requests:
        wait(cloud, 3600)
    assert proxy.writes(requests) == []
    assert not is_total_reserved(cloud)
    wait(cloud, DAY)
    assert is_total_reserved(cloud) == RESERVES_TOTAL


@pytest.mark.parametrize('fails_from', [2, 5, 8, 11])
def test_a_failure_is_no_answer_and_leaves_nothing(cloud, synced, fails_from):
    def fault(request):
        seen.append(request)
        return proxy.Reply(503) if len(seen) >= fails_from else None

    seen, before = [], set(cloud.providers())
    answer = "SELECT 1 FROM rp_sync_status WHERE name = 'probe'"
    with cloud.proxy.injecting(fault):
        wait(cloud, 1)
    assert cloud.sql(answer) == []
    wait(cloud, 301)
    assert cloud.sql(answer)
    assert set(cloud.providers()) == before
    with cloud.plane.placement_db.connect() as database:
        assert not database.exec_driver_sql('SELECT * FROM consumers').all()
