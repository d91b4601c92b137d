"""The fleet that the benchmarks write straight into the databases."""

from tests.long import big_fleet


def test_it_is_what_the_syncs_would_have_written(full_cloud):
    big_fleet.populate(full_cloud, 2)
    assert len(full_cloud.tree()) == 2 * 19
    full_cloud.assert_audit_is_quiet()
