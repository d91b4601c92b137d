"""A read-only connection to OVN's southbound database.

This speaks the OVSDB protocol (RFC 7047) over python-ovs' ``jsonrpc.Session``,
which handles multiple addresses, TLS, probes and reconnection. An IDL would
not do: it keeps answering with old rows after it has lost its server, and
cannot tell which of two reads is newer.
"""

import dataclasses
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from neutron.conf.plugins.ml2.drivers.ovn import ovn_conf
from ovs import jsonrpc, poller, stream

from neutron_rp_sync.text import printable

_DATABASE = 'OVN_Southbound'
_COLUMNS = ['name', 'hostname', 'other_config']
# Longer than the session's maximum backoff between connects, 8 seconds.
_CONNECT_SECONDS = 10
# OVSDB has no "or", so each name costs a scan of the table. For more names
# than this, read the whole table once.
_MAX_NAMES = 50
_CUT_OFF = 'the server is cut off from its cluster'

_Rows = list[dict[str, Any]]


class Unavailable(Exception):
    """The database cannot be read now. The message has the address."""


@dataclasses.dataclass(frozen=True)
class Chassis:
    name: str
    hostname: str
    other_config: Mapping[str, str]


@dataclasses.dataclass(frozen=True)
class LogPosition:
    """Where in a cluster's Raft log a read was made."""

    cluster: str
    # The log index before and after the read. The rows are from in between.
    first_index: int
    last_index: int
    on_leader: bool


@dataclasses.dataclass(frozen=True)
class Reading:
    chassis: list[Chassis]
    # None for a standalone server or a relay, which have no log.
    position: LogPosition | None = None


class Southbound:
    """A connection for use by one thread. Every wait has a timeout."""

    def __init__(self) -> None:
        if key := ovn_conf.get_ovn_sb_private_key():
            # python-ovs keeps these for the whole process.
            tls = stream.Stream
            tls.ssl_set_private_key_file(key)
            tls.ssl_set_certificate_file(ovn_conf.get_ovn_sb_certificate())
            tls.ssl_set_ca_cert_file(ovn_conf.get_ovn_sb_ca_cert())
        self._addresses = ovn_conf.get_ovn_sb_connection()
        self._timeout = ovn_conf.get_ovn_ovsdb_timeout()
        self._session = jsonrpc.Session.open_multiple(
            [address.strip() for address in self._addresses.split(',')],
            ovn_conf.get_ovn_ovsdb_probe_interval(),
        )
        # The session's seqno when the monitors were set up. It changes on a
        # reconnect, which loses the monitors.
        self._monitored: int | None = None
        self._names: dict[str, str] = {}
        self._changed: set[str] = set()

    def close(self) -> None:
        self._session.close()

    def connect(self) -> bool:
        """Connect and start monitoring, unless that is done already.

        :returns: True for a new connection; changes may have been missed.
        """
        self._run()
        if self._is_monitoring():
            return False
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not self._session.is_connected():
            if time.monotonic() > deadline:
                raise self._unavailable('no server accepts a connection')
            self._block(deadline)
            self._run()
        number = self._session.get_seqno()
        self._names.clear()
        self._changed.clear()
        # Monitor the server's own state. A Raft member that is cut off during
        # a write answers no select, and only this notification lets us move to
        # another member before the timeout.
        state = {'columns': ['name', 'connected']}
        self._call('monitor', ['_Server', '_Server', {'Database': state}])
        watched = [
            {'columns': ['name']},
            {'columns': _COLUMNS[1:], 'select': {'initial': False}},
        ]
        self._note(
            self._call('monitor', [_DATABASE, None, {'Chassis': watched}])
        )
        self._monitored = number
        return True

    def wait_for_changes(self, seconds: float) -> set[str]:
        """Wait for chassis to be added, changed or deleted; return names."""
        deadline = time.monotonic() + seconds
        while True:
            self._run()
            for _ in self._receive():
                pass
            if self._changed or not self._is_monitoring():
                break
            if time.monotonic() >= deadline:
                break
            self._block(deadline)
        changed, self._changed = self._changed, set()
        return changed

    def read(self, names: Collection[str] | None = None) -> Reading:
        """Query the server, not a cache, for these chassis or for all."""
        if names is None or len(names) > _MAX_NAMES:
            conditions: list[Any] = [[]]
        else:
            conditions = [[['name', '==', name]] for name in names]
        before = self._server_state()
        results = self._select(
            _DATABASE, *(('Chassis', where, _COLUMNS) for where in conditions)
        )
        after = self._server_state()
        chassis = [
            Chassis(row['name'], row['hostname'], dict(row['other_config'][1]))
            for rows in results
            for row in rows
            if names is None or row['name'] in names
        ]
        if before['model'] != 'clustered':
            return Reading(chassis)
        position = LogPosition(
            before['cid'][1], before['index'], after['index'], after['leader']
        )
        return Reading(chassis, position)

    def read_unresponsive(self) -> dict[str, float]:
        """Find the chassis that left Neutron's last two pings unanswered.

        :returns: when each last answered, in seconds since 1970.
        """
        self._server_state()
        (rows,) = self._select(_DATABASE, ('SB_Global', [], ['nb_cfg']))
        behind = ['nb_cfg', '<', rows[0]['nb_cfg'] - 1 if rows else 0]
        (rows,) = self._select(
            _DATABASE,
            ('Chassis_Private', [behind], ['name', 'nb_cfg_timestamp']),
        )
        return {row['name']: row['nb_cfg_timestamp'] / 1000 for row in rows}

    def leave(self, cause: str) -> Unavailable:
        """Switch to the next server, and return an exception to raise."""
        error = self._unavailable(cause, self._session.get_name())
        self._monitored = None
        self._session.force_reconnect()
        return error

    def _server_state(self) -> dict[str, Any]:
        columns = ['model', 'connected', 'leader', 'cid', 'index']
        (rows,) = self._select(
            '_Server', ('Database', [['name', '==', _DATABASE]], columns)
        )
        # A Raft member that is cut off may still answer, with old rows.
        if not rows or not rows[0]['connected']:
            raise self.leave(_CUT_OFF)
        return rows[0]

    def _select(
        self, database: str, *queries: tuple[str, Any, list[str]]
    ) -> list[_Rows]:
        operations = [
            {'op': 'select', 'table': table, 'where': where, 'columns': names}
            for table, where, names in queries
        ]
        results = self._call('transact', [database, *operations])
        for result in results:
            if 'error' in result:
                raise self.leave(f'the server answered {result}')
        return [result['rows'] for result in results]

    def _call(self, method: str, parameters: list[Any]) -> Any:
        address, number = self._session.get_name(), self._session.get_seqno()
        request = jsonrpc.Message.create_request(method, parameters)
        error = self._session.send(request)
        deadline = time.monotonic() + self._timeout
        while True:
            for reply in self._receive():
                if reply.id != request.id:
                    continue
                if reply.type == jsonrpc.Message.T_ERROR:
                    raise self.leave(f'the server answered {reply.error}')
                return reply.result
            self._run()
            if error or self._session.get_seqno() != number:
                raise self._unavailable('the connection was lost', address)
            if time.monotonic() > deadline:
                raise self.leave(f'no answer in {self._timeout} seconds')
            self._block(deadline)

    def _receive(self) -> Iterator[Any]:
        while message := self._session.recv():
            if message.method == 'update':
                self._note(message.params[1])
            else:
                yield message

    def _note(self, updates: Mapping[str, Any]) -> None:
        for update in updates.get('Database', {}).values():
            if update.get('new') == {'name': _DATABASE, 'connected': False}:
                raise self.leave(_CUT_OFF)
        for uuid, update in updates.get('Chassis', {}).items():
            # Note the old name and the new one, in case the row was renamed.
            if uuid in self._names:
                self._changed.add(self._names.pop(uuid))
            if 'new' in update:
                self._names[uuid] = update['new']['name']
                self._changed.add(self._names[uuid])

    def _is_monitoring(self) -> bool:
        return bool(self._session.get_seqno() == self._monitored)

    def _run(self) -> None:
        try:
            self._session.run()
        except (OSError, TypeError, ValueError) as error:
            # python-ovs raises these for a bad address or a bad TLS file.
            raise self._unavailable(
                f'the address or a TLS file is not usable ({error})'
            ) from error

    def _block(self, deadline: float) -> None:
        waiter = poller.Poller()
        self._session.wait(waiter)
        self._session.recv_wait(waiter)
        waiter.timer_wait(max(1, int((deadline - time.monotonic()) * 1000)))
        waiter.block()

    def _unavailable(self, cause: str, address: str = '') -> Unavailable:
        return Unavailable(
            printable(
                'Cannot read the OVN southbound database at '
                f'{address or self._addresses}: {cause}. Check the '
                'database, and the ovn_sb options in the [ovn] group. Until '
                'then, Placement keeps the capacity of every chassis.'
            )
        )
