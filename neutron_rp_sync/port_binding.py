"""Tell ML2 which mechanism driver owns a guaranteed port's providers.

ML2 calls each driver's ``responsible_for_ports_allocation``, and binds only if
exactly one says yes. We answer for the drivers, because their own answers fail
in several cases. They know only the devices that are currently reported. Agent
drivers assume that the hypervisor has the host's name. ML2/OVN parses every
chassis for each port, and raises if any is malformed.
"""

import collections
import functools
import itertools
import uuid
import weakref
from collections.abc import Callable, Iterable, Set
from typing import Any

from neutron_lib.api.definitions import portbindings
from oslo_log import log
from oslo_utils import uuidutils

from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.sources.all import Sources

LOG = log.getLogger(__name__)

# A driver's responsible_for_ports_allocation, which takes a PortContext.
_Answer = Callable[[Any], bool]


class BindingAssistant:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        # The original methods of the drivers that this plugin does not sync.
        self._outsiders: list[_Answer] = []
        # The owning driver, cached for one attempt to bind: ML2 makes a new
        # PortContext for each attempt.
        self._owners: weakref.WeakKeyDictionary[Any, object | None] = (
            weakref.WeakKeyDictionary()
        )

    def wrap(self, mechanisms: Iterable[Any]) -> None:
        for mechanism in mechanisms:
            own_answer = mechanism.responsible_for_ports_allocation
            if mechanism not in self._sources.mechanisms.values():
                self._outsiders.append(own_answer)
            mechanism.responsible_for_ports_allocation = functools.partial(
                self._answer, mechanism, own_answer
            )

    def _answer(
        self, mechanism: object, own_answer: _Answer, context: Any
    ) -> bool:
        if context not in self._owners:
            self._owners[context] = self._decide(context)
        owner = self._owners[context]
        return own_answer(context) if owner is None else owner is mechanism

    def _decide(self, context: Any) -> object | None:
        """Return the port's driver, or None to let the drivers answer."""
        try:
            on_host = self._sources.list_enabled_on(context.host)
            owner = _find_owner(_read_providers(context), on_host)
            # A driver that we do not sync may bind ports on another driver's
            # providers. If one claims the port, do not override it.
            if owner and not any(ask(context) for ask in self._outsiders):
                return self._sources.mechanisms[owner]
        except Exception:
            LOG.exception(
                'Cannot tell which driver has the providers of port %s; the '
                "drivers' own answers stand",
                context.current['id'],
            )
        return None


def _read_providers(context: Any) -> set[str]:
    """Return the providers in a port's profile; none if it is malformed."""
    allocation = context.current[portbindings.PROFILE].get('allocation')
    if not isinstance(allocation, dict) or not all(
        map(uuidutils.is_uuid_like, allocation.values())
    ):
        return set()
    return {str(uuid.UUID(provider)) for provider in allocation.values()}


def _find_owner(
    providers: Set[str], on_host: Iterable[Reporter]
) -> ProviderNaming | None:
    """Find the one driver that has all these providers on a host."""
    owned: dict[ProviderNaming, set[str]] = collections.defaultdict(set)
    for reporter in on_host:
        owned[reporter.naming].update(
            reporter.naming.provider_uuid(*key)
            for key in _list_owned(reporter)
        )
    owners = [naming for naming, uuids in owned.items() if providers <= uuids]
    return owners[0] if providers and len(owners) == 1 else None


def _list_owned(reporter: Reporter) -> list[ProviderKey]:
    """List the providers that an agent or chassis can bind ports on.

    Besides the reported providers, these are the ones that it no longer
    reports, and the ones that keep their capacity despite an invalid report.
    """
    keys = [
        key
        for _, key, record in reporter.last_written.providers()
        if record.has_capacity is not None  # None: another agent's.
    ]
    if report := reporter.report:
        for hypervisor in report.hypervisors_with_capacity:
            keys += report.list_offered(hypervisor)
        # A device whose report is invalid may have capacity from the in-tree
        # plugin, which left no record in ``last_written``.
        places = itertools.product(
            report.hypervisors_to_search, {None, *report.frozen_devices}
        )
        keys += filter(reporter.freezes, map(ProviderKey._make, places))
    return keys
