"""Ask Nova what a consumer is, and whether its server is at rest."""

import collections
import contextlib
import dataclasses
import datetime
import re
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib import parse

from oslo_utils import timeutils

from neutron_rp_sync.model import amounts
from neutron_rp_sync.model.consumers import (
    OFFLOADED,
    Consumer,
    ConsumerType,
    Migration,
    is_uuid,
)
from neutron_rp_sync.nova.client import (
    BAD_REPLY,
    BAD_REPLY_ERRORS,
    Nova,
    NovaAbsent,
    NovaDown,
    NovaError,
    NovaNotFound,
    NovaRefusesUs,
)

Json = Mapping[str, Any]

_AT_REST = (
    'ACTIVE',
    'SHUTOFF',
    'PAUSED',
    'SUSPENDED',
    'ERROR',
    'RESCUE',
    'SHELVED',
    OFFLOADED,
)
_ENDED = (
    'cancelled',
    'completed',
    'confirmed',
    'done',
    'error',
    'failed',
    'reverted',
)
# These set no task, so several may be under way at once.
_PORT_ACTIONS = ('attach_interface', 'detach_interface')
# In these, Nova reads the server's ports or writes its allocation.
_MOVES = (
    *_PORT_ACTIONS,
    'confirmResize',
    'create',
    'delete',
    'evacuate',
    'live-migration',
    'migrate',
    'resize',
    'revertResize',
    'shelve',
    'shelveOffload',
    'unshelve',
)
# To list by these statuses is to list by vm_state, whatever the task is.
_ON_ITS_HOST = [status for status in _AT_REST if status != OFFLOADED]
# Nova filters these by their task, and the next by their vm_state. It cannot
# do both in one list.
_MOVING = (['RESIZE', 'MIGRATING', 'REBUILD'], ['VERIFY_RESIZE', 'BUILD'])
# An action that a crash cut short never finishes, and is a cause of faults.
_RECENT = datetime.timedelta(hours=1)
# An action that Nova's API has refused never gets an event.
_UNTIL_BEGUN = datetime.timedelta(minutes=1)
# No operation takes so long, but one may be stuck, or never be confirmed.
_UNTIL_STALLED = datetime.timedelta(days=1)
_CELL_DOWN = 'A cell of Nova does not answer.'
_FLAVOR_RESOURCE = re.compile(r'resources[\w-]*:(\w+)')


class Inquiry:
    """The questions of one listing or repair. Threads may share it."""

    def __init__(self, nova: Nova, request_id: str | None) -> None:
        self._nova = nova
        self._request_id = request_id
        # Why no more is asked.
        self.down: NovaDown | None = None
        self._lock = threading.Lock()
        self._cells_are_up: bool | None = None
        self._by_host: dict[tuple[str, str], set[str]] = {}
        self._by_source: dict[str | None, dict[str, Json]] = {}

    @property
    def is_blind(self) -> bool:
        """Whether the cloud has no Nova, or Nova will never answer us."""
        return isinstance(self.down, NovaAbsent | NovaRefusesUs)

    def about(
        self,
        uuid: str,
        source_host: str | None = None,
        with_neighbours: bool = False,
    ) -> Consumer:
        """Say what a consumer is. It never raises for a failure of Nova's.

        :param source_host: where it began, if it is a migration.
        """
        # A device_id is any text that a member likes.
        if not is_uuid(uuid):
            return Consumer(ConsumerType.OTHER)
        try:
            with self._asking():
                found = self._server(uuid) or self._other(uuid, source_host)
                return (
                    self._add_neighbours(found) if with_neighbours else found
                )
        except NovaError as failure:
            return Consumer(ConsumerType.UNVERIFIED, error=str(failure))

    def glance(self, uuids: Collection[str], host: str) -> dict[str, Consumer]:
        """Say of each consumer only whether it is a server, and is moving.

        It never raises for a failure of Nova's, and never makes Nova call
        Neutron. If we are blind, no consumer is a server.

        :param host: where the servers are expected, to ask for all at once.
        """
        found = dict.fromkeys(uuids, Consumer(ConsumerType.OTHER))
        uuids, resting = list(filter(is_uuid, uuids)), set()
        migrations = collections.defaultdict(list)
        try:
            with self._asking():
                if len(uuids) > 1:
                    resting = self._ids(host=host, status=_ON_ITS_HOST)
                    recent = {
                        'host': host,
                        'changes-since': _ago(_UNTIL_STALLED),
                    }
                    for each in self._migrations(**recent):
                        migrations[each['instance_uuid']].append(each)
                while uuids:
                    uuid = uuids[-1]
                    known = migrations[uuid] if uuid in resting else None
                    found[uuid] = self._glance(uuid, known)
                    uuids.pop()
        except NovaError as failure:
            unknown = Consumer(ConsumerType.UNVERIFIED, error=str(failure))
            found |= dict.fromkeys(() if self.is_blind else uuids, unknown)
        return found

    def list_moving(self) -> set[str]:
        """List the cloud's servers that are being built or moved."""
        try:
            with self._asking():
                return set().union(*(self._ids(status=s) for s in _MOVING))
        except NovaError:
            if self.is_blind:
                return set()
            raise

    def list_building(self) -> set[str]:
        """List the servers that are being built, or raise ``NovaError``."""
        with self._asking():
            return self._ids(status=['BUILD'])

    def list_on_host(self, host: str, project_id: str) -> set[str]:
        """List a project's servers on a host, or raise ``NovaError``."""
        if (host, project_id) not in self._by_host:
            with self._asking():
                self._by_host[host, project_id] = self._ids(
                    host=host, project_id=project_id
                )
        return self._by_host[host, project_id]

    def report_changed(self, ports: Iterable[tuple[str, str]]) -> None:
        """Have Nova refresh its copy of the profiles of these servers' ports.

        With an old copy, a live migration or a revert would fail.
        """
        if events := [
            {'name': 'network-changed', 'server_uuid': server, 'tag': port}
            for server, port in ports
        ]:
            gone = NovaNotFound, NovaAbsent, NovaRefusesUs
            with contextlib.suppress(*gone), self._asking():
                self._nova.send_events(self._request_id, events)

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        """Turn each failure into a NovaError, and remember a lasting one."""
        if self.down:  # Wait for one timeout, not one for each consumer.
            raise self.down.with_traceback(None)
        try:
            yield
        except NovaDown as down:
            self.down = down
            raise
        except BAD_REPLY_ERRORS:
            raise NovaError(BAD_REPLY) from None

    def _glance(self, uuid: str, migrations: list[Json] | None) -> Consumer:
        """:param migrations: its recent ones, if it is known to be resting."""
        is_resting = migrations is not None or bool(
            self._ids(uuid=uuid, status=_ON_ITS_HOST)
        )
        if not (is_resting or self._ids(uuid=uuid)):
            # A list silently leaves out a cell that is down, and this fails.
            with contextlib.suppress(NovaNotFound):
                self._get(f'/servers/{uuid}/os-instance-actions', limit='1')
            return Consumer(ConsumerType.OTHER)
        if migrations is None:
            migrations = self._migrations(instance_uuid=uuid)
        move = _find_open(migrations, is_resting)
        try:
            busy = self._unfinished(uuid)
        except NovaNotFound:  # It has no cell yet.
            busy = 'is being built'
        if not (
            is_resting
            or busy
            or move
            or self._ids(uuid=uuid, status=OFFLOADED)
        ):
            busy = 'is being built'
        return Consumer(
            ConsumerType.SERVER,
            busy=busy or _describe_move(move),
            is_stalled=bool(move and _is_stalled(move)),
            migration=Migration(
                move['uuid'],
                move['source_compute'],
                move['status'] == 'finished' and not (busy or is_resting),
            )
            if move
            else None,
        )

    def _ids(self, **query: Any) -> set[str]:
        return self._nova.list_ids(self._request_id, **query)

    def _get(self, path: str, **query: str) -> Any:
        return self._nova.get(path, self._request_id, **query)

    def _server(self, uuid: str) -> Consumer | None:
        try:
            server = self._get(f'/servers/{uuid}')['server']
        except NovaNotFound:
            return None
        if server['status'] == 'UNKNOWN':
            raise NovaError(_CELL_DOWN)
        found = _describe(server)
        if server['status'] not in _AT_REST:
            return dataclasses.replace(found, busy=f'is {server["status"]}')
        if task := server['OS-EXT-STS:task_state']:
            return dataclasses.replace(found, busy=f'has the task {task}')
        migrations = self._migrations(instance_uuid=uuid)
        try:
            busy = _describe_move(_find_open(migrations, True))
            busy = busy or self._unfinished(uuid)
        except NovaNotFound:
            return None
        return dataclasses.replace(
            found,
            busy=busy,
            evacuated_from=frozenset(
                each['source_node']
                for each in migrations
                if each['migration_type'] == 'evacuation'
                and each['status'] == 'done'
            ),
        )

    def _add_neighbours(self, found: Consumer) -> Consumer:
        if found.busy or not found.host:
            return found
        others = {
            each['id']: _describe(each)
            for query in (
                {'host': found.host},
                # Nova may have left their ports bound here.
                {'project_id': str(found.project_id), 'status': OFFLOADED},
            )
            for each in self._nova.list_servers(self._request_id, **query)
            if each['id'] != found.server_id and each['status'] != 'UNKNOWN'
        }
        return dataclasses.replace(found, neighbours=others)

    def _unfinished(self, uuid: str) -> str | None:
        """Say which build, move, attach or detach is unfinished, if any."""
        path = f'/servers/{uuid}/os-instance-actions'
        found = self._get(path, **{'changes-since': _ago(_RECENT)})
        # The newest come first.
        actions = [
            a for a in found['instanceActions'] if a['action'] in _MOVES
        ]
        for action in actions:
            if action['action'] in _PORT_ACTIONS or action is actions[0]:
                request = parse.quote(action['request_id'], safe='')
                events = self._get(f'{path}/{request}')['instanceAction'][
                    'events'
                ]
                finished = [event['finish_time'] for event in events]
                is_new = _age(action['start_time']) < _UNTIL_BEGUN
                if not all(finished) or (is_new and not finished):
                    return f'has not finished its {action["action"]}'
        return None

    def _other(self, uuid: str, source_host: str | None) -> Consumer:
        # To a user who is no admin, Nova says 404 for every tenant's server.
        # This listing refuses that user, so after it a 404 can be trusted.
        with self._lock:
            if source_host not in self._by_source:
                query = {'source_compute': source_host} if source_host else {}
                self._by_source[source_host] = {
                    each['uuid']: each for each in self._migrations(**query)
                }
        migration = self._by_source[source_host].get(uuid)
        if migration is None:
            self._check_cells()
            return Consumer(ConsumerType.OTHER)
        # Nova ends a migration a moment before it frees the allocation, so
        # the server must be at rest too.
        server = self._server(migration['instance_uuid'])
        return Consumer(
            ConsumerType.MIGRATION,
            busy=_describe_move(_find_open([migration], True))
            or (server.busy if server else None),
            server_id=migration['instance_uuid'],
            name=server.name if server else None,
        )

    def _check_cells(self) -> None:
        """Raise if a cell is down: the listing of migrations leaves it out."""
        with self._lock:
            if self._cells_are_up is None:
                found = self._get('/os-services', binary='nova-compute')
                self._cells_are_up = all(
                    each['status'] != 'UNKNOWN' for each in found['services']
                )
        if not self._cells_are_up:
            raise NovaError(_CELL_DOWN)

    def _migrations(self, **query: str) -> list[Json]:
        return list(self._nova.list_migrations(self._request_id, **query))


def _find_open(migrations: list[Json], is_resting: bool) -> Json | None:
    """Find the newest migration that has not ended.

    Nova never closes the record of one that a crash cut short. So an old
    record does not count for a server that is otherwise at rest.
    """
    for each in migrations:
        if each['status'] not in _ENDED and not (
            is_resting and _is_stalled(each)
        ):
            return each
    return None


def _describe_move(migration: Json | None) -> str | None:
    return (
        f'has an open migration ({migration["status"]})' if migration else None
    )


def _is_stalled(migration: Json) -> bool:
    moment = migration['updated_at'] or migration['created_at']
    return _age(moment) > _UNTIL_STALLED


def _ago(span: datetime.timedelta) -> str:
    moment: datetime.datetime = timeutils.utcnow(with_timezone=True) - span
    return moment.isoformat(timespec='seconds')


def _age(moment: str) -> datetime.timedelta:
    now: datetime.datetime = timeutils.utcnow(with_timezone=True)
    return now - timeutils.parse_isotime(moment)


def _describe(server: Json) -> Consumer:
    flavor = amounts.total(
        {match[1]: int(value)}
        for key, value in server['flavor']['extra_specs'].items()
        if (match := _FLAVOR_RESOURCE.fullmatch(key)) and value.isdecimal()
    )
    return Consumer(
        ConsumerType.SERVER,
        server_id=server['id'],
        name=server['name'],
        status=server['status'],
        project_id=server['tenant_id'],
        host=server['OS-EXT-SRV-ATTR:host'],
        hypervisor=server['OS-EXT-SRV-ATTR:hypervisor_hostname'],
        flavor=amounts.ours(flavor),
        is_stalled=_age(server['updated']) > _UNTIL_STALLED,
    )
