import pytest

from tests.long import chaos


@pytest.mark.long
def test_a_short_run_leaves_no_tree_wrong(full_plane, two_rpc_servers):
    full_plane.expect_exception('pymysql.err')  # MariaDB is killed.
    outcome = chaos.run(
        full_plane, 'rp_sync', faults=len(chaos.FAULTS), seed=1
    )
    assert set(outcome.faults) == set(chaos.FAULTS)
    assert outcome.allocations > 0
    assert outcome.changes[200] > 0
    assert (outcome.wrong, outcome.not_synced, outcome.inexact) == ({}, [], [])
