"""Ask Nova what a consumer is, and whether its server is at rest."""

import dataclasses
import datetime
import re
import threading
from collections.abc import Mapping
from typing import Any
from urllib import parse

from oslo_utils import timeutils

from neutron_rp_sync.model import amounts
from neutron_rp_sync.model.consumers import (
    OFFLOADED,
    Consumer,
    ConsumerType,
    is_uuid,
)
from neutron_rp_sync.nova.client import (
    BAD_REPLY,
    BAD_REPLY_ERRORS,
    Nova,
    NovaDown,
    NovaError,
    NovaNotFound,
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
# These set no task, and have no event until nova-compute begins them.
_PORT_ACTIONS = ('attach_interface', 'detach_interface')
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
        self._by_source: dict[str | None, dict[str, Json]] = {}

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
        error = str(self.down or '')
        try:
            if not error:
                found = self._server(uuid) or self._other(uuid, source_host)
                return (
                    self._add_neighbours(found) if with_neighbours else found
                )
        except NovaDown as down:
            # Wait for one timeout, not one for each consumer.
            error, self.down = str(down), down
        except NovaError as failure:
            error = str(failure)
        except BAD_REPLY_ERRORS:
            error = BAD_REPLY
        return Consumer(ConsumerType.UNVERIFIED, error=error)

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
        since = timeutils.utcnow(with_timezone=True) - _RECENT
        try:
            actions = self._get(
                f'/servers/{uuid}/os-instance-actions',
                **{'changes-since': since.isoformat(timespec='seconds')},
            )['instanceActions']
            busy = _open(migrations) or self._unfinished(uuid, actions)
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
            last_action=actions[0]['request_id'] if actions else None,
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

    def _unfinished(self, uuid: str, actions: list[Json]) -> str | None:
        """Say which action the server has not finished, if any.

        :param actions: the newest first.
        """
        for action in actions:
            on_port = action['action'] in _PORT_ACTIONS
            if on_port or action is actions[0]:
                request = parse.quote(action['request_id'], safe='')
                events = self._get(
                    f'/servers/{uuid}/os-instance-actions/{request}'
                )['instanceAction']['events']
                finished = [event['finish_time'] for event in events]
                is_new = _age(action['start_time']) < _UNTIL_BEGUN
                if not all(finished) or (on_port and is_new and not finished):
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
            busy=_open([migration]) or (server.busy if server else None),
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


def _open(migrations: list[Json]) -> str | None:
    for each in migrations:
        if each['status'] not in _ENDED:
            return f'has an open migration ({each["status"]})'
    return None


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
        flavor=amounts.ours(flavor),
        is_stalled=_age(server['updated']) > _UNTIL_STALLED,
    )
