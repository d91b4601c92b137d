"""The connection to real southbound servers. It needs no Neutron."""

import contextlib
import socket

import pytest
from neutron.conf.plugins.ml2.drivers.ovn import ovn_conf
from oslo_config import cfg

from neutron_rp_sync.sandbox.processes import LOOPBACK
from neutron_rp_sync.sources.ovn import southbound
from neutron_rp_sync.sources.ovn.southbound import Southbound, Unavailable
from tests.harness import ovn
from tests.harness.cloud import eventually

pytestmark = [pytest.mark.series, pytest.mark.needs(*ovn.PROGRAMS, 'openssl')]


@pytest.fixture(scope='module')
def cluster():
    with ovn.running(ovn.Cluster) as cluster:
        cluster.add('ch1', 'first')
        yield cluster


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(southbound, '_CONNECT_SECONDS', 1)


@contextlib.contextmanager
def open_(cluster, *addresses, **changes):
    options = {
        **cluster.connection_options(),
        'ovn_sb_connection': ', '.join(addresses),
        'ovsdb_connection_timeout': 60,
        'ovsdb_probe_interval': 0,
        **changes,
    }
    ovn_conf.register_opts()
    for name, value in options.items():
        cfg.CONF.set_override(name, str(value), 'ovn')
    database = Southbound()
    for name in options:
        cfg.CONF.clear_override(name, 'ovn')
    with contextlib.closing(database):
        yield database


def read(database):
    """Give a reading, or the text of the error."""
    try:
        database.connect()
        return database.read()
    except Unavailable as error:
        return str(error)


def reading(database):
    return eventually(lambda: not isinstance(r := read(database), str) and r)


def refusal(database):
    return eventually(lambda: isinstance(r := read(database), str) and r)


def a_follower(cluster):
    return next(m for m in cluster.members if m != cluster.leader())


def test_each_change_is_announced_by_name(cluster):
    def announced(*names):
        seen = set()
        eventually(
            lambda: (
                seen.update(database.wait_for_changes(1)) or seen >= {*names}
            )
        )
        return seen == {*names}

    with open_(cluster, cluster.address(a_follower(cluster))) as database:
        before = reading(database).position
        assert announced('ch1')
        cluster.add('ホスト', 'a')
        assert announced('ホスト')
        cluster.set('ホスト', 'b')
        assert announced('ホスト')
        after = database.read(['ホスト', 'CH1'])
        assert [c.other_config['ovn-cms-options'] for c in after.chassis] == [
            'b'
        ]
        assert after.position.cluster == before.cluster
        assert after.position.first_index >= before.last_index + 2
        cluster.remove('ホスト')
        assert announced('ホスト')


def test_a_member_that_is_cut_off_is_left_for_the_next(cluster):
    member = a_follower(cluster)
    cluster.cut_off(member)
    try:
        eventually(lambda: not cluster.state(member)['connected'])
        cluster.set('ch1', 'second')
        with open_(cluster, cluster.address(member)) as database:
            cause = f'{cluster.address(member)}: the server is cut off'
            assert eventually(lambda: cause in read(database))
        addresses = map(cluster.address, (member, cluster.leader()))
        with open_(cluster, *addresses) as database:
            for _ in range(2):  # It starts with either of the two.
                (row,) = reading(database).chassis
                assert row.other_config['ovn-cms-options'] == 'second'
                database.leave('to try the other')
    finally:
        cluster.rejoin(member)


def test_a_read_does_not_wait_on_a_leader_that_is_cut_off(cluster):
    """A write that it cannot commit holds up every select behind it."""
    member = cluster.leader()
    with open_(cluster, cluster.address(member)) as database:
        reading(database)
        cluster.cut_off(member)
        try:
            with cluster.write_in_flight(member):
                error = refusal(database)
        finally:
            cluster.rejoin(member)
        assert f'{cluster.address(member)}: the server is cut off' in error
        assert reading(database).chassis


@pytest.mark.parametrize(
    ('option', 'cause'),
    [
        ({'ovsdb_connection_timeout': 2}, 'no answer in 2 seconds'),
        ({'ovsdb_probe_interval': 1000}, 'the connection was lost'),
    ],
    ids=['timeout', 'probe'],
)
def test_a_server_that_hangs_is_given_up(cluster, option, cause):
    member = a_follower(cluster)
    with open_(cluster, cluster.address(member), **option) as database:
        reading(database)
        with cluster.frozen(member):
            assert f'{cluster.address(member)}: {cause}' in read(database)
        assert reading(database).chassis


def test_a_missing_certificate_is_named(cluster):
    address = cluster.address(cluster.leader())
    missing = cluster.daemons.folder / 'missing.pem'
    with open_(cluster, address, ovn_sb_ca_cert=missing) as database:
        error = read(database)
    assert f'{address}: the address or a TLS file is not usable' in error


def test_a_server_with_another_certificate_is_not_trusted(cluster, impatient):
    address = cluster.address(cluster.leader())
    _, stranger = cluster.make_certificate('stranger')
    with open_(cluster, address, ovn_sb_ca_cert=stranger) as database:
        assert f'{address}: no server accepts' in read(database)


def test_a_closed_port_is_named(cluster, impatient):
    with socket.socket() as reserved:
        reserved.bind((LOOPBACK, 0))
        address = f'tcp:{LOOPBACK}:{reserved.getsockname()[1]}'
        with open_(cluster, address) as database:
            assert f'{address}: no server accepts' in read(database)
