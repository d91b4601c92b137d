"""Tell ML2 which mechanism driver a guaranteed port was scheduled on.

ML2 asks every driver, and binds only if exactly one says yes. The drivers
know only the devices that are reported now, and agent drivers only those under
a hypervisor with the host's name. ML2/OVN reads every chassis, and Placement.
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
        # Of the drivers whose providers we know nothing about.
        self._outsiders: list[_Answer] = []
        # ML2 makes a new PortContext for each attempt to bind.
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
        """Return the port's mechanism driver, or None to leave it to them."""
        try:
            on_host = self._sources.list_enabled_on(context.host)
            owner = _find_owner(_read_providers(context), on_host)
            # An outsider may bind ports on another driver's providers.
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
    """List what it offers, has withdrawn, or keeps despite a bad report."""
    keys = [
        key
        for _, key, record in reporter.last_written.providers()
        if record.has_capacity is not None  # Otherwise it is a peer's.
    ]
    if report := reporter.report:
        for hypervisor in report.hypervisors_with_capacity:
            keys += report.list_offered(hypervisor)
        # What the in-tree plugin wrote for a device at fault has no record.
        places = itertools.product(
            report.hypervisors_to_search, {None, *report.frozen_devices}
        )
        keys += filter(reporter.freezes, map(ProviderKey._make, places))
    return keys
