"""A consumer, as Placement has it and as Nova has it."""

import dataclasses
import enum
import re
from collections.abc import Mapping
from typing import NamedTuple

from neutron_rp_sync.model.amounts import Amounts, ours

# The status of a server that is on no host.
OFFLOADED = 'SHELVED_OFFLOADED'


class Allocation(NamedTuple):
    """All that a consumer holds, on every provider and of every class."""

    resources: Mapping[str, Amounts]
    generation: int | None = None
    project_id: str | None = None
    user_id: str | None = None

    def of_ours(self, provider: str) -> Amounts:
        """Return what it holds on a provider of the classes ports ask for."""
        return ours(self.resources.get(provider, {}))

    def holding(self, wanted: Mapping[str, Amounts]) -> 'Allocation':
        """Return it with those classes replaced, on the providers given."""
        resources = dict(self.resources)
        for provider, amounts in wanted.items():
            before = resources.get(provider, {})
            others = {k: before[k] for k in before.keys() - ours(before)}
            resources[provider] = {**others, **amounts}
        return self._replace(
            resources={k: v for k, v in resources.items() if v}
        )


class Migration(NamedTuple):
    """An open migration. Its UUID holds the allocation on the source host."""

    uuid: str
    source: str
    # The server is on the target, in VERIFY_RESIZE.
    awaits_confirmation: bool


class ConsumerType(str, enum.Enum):
    SERVER = 'server'
    MIGRATION = 'migration'
    # Nova knows of no such server or migration.
    OTHER = 'other'
    # Nova could not be asked.
    UNVERIFIED = 'unverified'


@dataclasses.dataclass(frozen=True)
class Consumer:
    """What Nova says. For a migration, the fields describe its server."""

    kind: ConsumerType
    # Why Nova could not be asked.
    error: str | None = None
    # Why the server is not at rest, to follow "the server".
    busy: str | None = None
    # Whether Nova has changed nothing about the server for a day.
    is_stalled: bool = False
    server_id: str | None = None
    name: str | None = None
    status: str | None = None
    project_id: str | None = None
    host: str | None = None
    hypervisor: str | None = None
    # What its flavor asks for, of the classes that ports ask for too.
    flavor: Amounts = dataclasses.field(default_factory=dict)
    # Hypervisors on which it keeps an allocation until their host returns.
    evacuated_from: frozenset[str] = frozenset()
    migration: Migration | None = None
    # By ID, the other servers of its host and the offloaded ones of its
    # project, if Nova was asked for them.
    neighbours: Mapping[str, 'Consumer'] = dataclasses.field(
        default_factory=dict, compare=False
    )


def is_uuid(text: str) -> bool:
    """Tell whether it is a UUID as Nova and Placement write one."""
    return bool(
        re.fullmatch(r'[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}', text)
    )
