"""Say what to do about a finding. A command stands in double quotes."""

import shlex
from collections.abc import Sequence

from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model.consumers import (
    OFFLOADED,
    Allocation,
    Consumer,
    ConsumerType,
)
from neutron_rp_sync.text import quote, some_of

_REPAIR = 'openstack network agent allocation repair'
_MOVE = 'live-migrate the server, or cold-migrate it and confirm'


def describe(
    difference: Difference,
    consumer: Consumer,
    ports: Sequence[Port],
    has: Allocation,
) -> str:
    """Name the cure of any fault. ``ports`` are all of the consumer's."""
    if consumer.error and not difference.is_set_aside:
        return f'Not verified. {consumer.error}'
    words = find_other(difference, consumer, has) or (
        f'Run "{_REPAIR} {difference.consumer}".'
    )
    if (
        difference.finding is Finding.LEAKED
        and consumer.kind is ConsumerType.SERVER
    ):
        hosts = sorted({port.host for port in ports if port.groups})
        where = (
            f'Its guaranteed ports are on {some_of(hosts)}.'
            if hosts
            else 'It has no guaranteed port that is bound.'
        )
        return f'{where} {words}'
    return words


def find_other(
    difference: Difference, consumer: Consumer, has: Allocation
) -> str | None:
    """Name the cure of a fault that "repair --all" must leave alone."""
    if difference.uncounted is Finding.ABANDONED:
        return (
            'Nothing runs on the port, so nothing is held for it. '
            + _for_each('openstack port unset --host', difference.ports)
        )
    if difference.uncounted is Finding.UNMET:
        return (
            'The port came to its host in a way that cannot be refused, and '
            'does not fit there, so nothing is held for it. Lower its '
            'guarantee, move it, or make room on the host.'
        )
    if consumer.kind is not ConsumerType.SERVER:
        return _for_no_server(difference, consumer)
    if consumer.busy:
        return (
            f'The server {consumer.busy}, and has not changed for a day. '
            'Finish that operation, or reset its state.'
        )
    if consumer.status == OFFLOADED and difference.ports:
        return 'The server is offloaded, and its port is still bound. ' + (
            _for_each('openstack port unset --host', difference.ports)
        )
    if difference.uncounted is Finding.UNBOUND:
        host = shlex.quote(difference.ports[0].host)
        return (
            'ML2 has failed to bind the port. See that the agent is alive, is '
            'enabled and maps the physnet. '
            + _for_each(f'openstack port set --host {host}', difference.ports)
        )
    if consumer.status == 'ERROR':
        return 'The server is in ERROR. Recover it or delete it first.'
    if difference.provider_id is None:
        request = difference.requests[0]
        return (
            f'{request.obstacle} It stays reserved, and a detach or a revert '
            'can fail in Nova. Take the guarantee off the port first'
            + (f', or {_MOVE}.' if request.candidates else '.')
        )
    if consumer.flavor:
        return (
            'The flavor asks for bandwidth or packet rate too, so the share '
            f'of the ports is not known. To allocate anew, {_MOVE}.'
        )
    if difference.provider is None:
        return (
            'Placement has no such provider. Resync the agent. If it no '
            f'longer reports the device, {_MOVE}.'
        )
    if (
        difference.lacking
        and difference.provider.provider.root not in has.resources
    ):
        return _for_another_hypervisor(difference, consumer, has)
    return None


def _for_no_server(difference: Difference, consumer: Consumer) -> str:
    if difference.ports:
        return (
            f'Nova has no server {quote(difference.consumer)}. Correct the '
            'device_id of the ports, or delete them.'
        )
    if consumer.kind is ConsumerType.MIGRATION:
        fact = 'The consumer is a migration that has ended. To free it,'
    else:
        fact = "Nova has no such server. Unless it is another service's,"
    return f'{fact} run "{_REPAIR} {difference.consumer}".'


def _for_another_hypervisor(
    difference: Difference, consumer: Consumer, has: Allocation
) -> str:
    if difference.host.lower() != (consumer.host or '').lower():
        return (
            f'The server is on {quote(consumer.host)}, and its ports use a '
            f'provider on {quote(difference.host)}. Check their device_id. If '
            f'it is right, {_MOVE}.'
        )
    # Once it has any allocation at all, that command skips it.
    force = ' --force' if has.resources else ''
    return (
        'The server has no allocation on its hypervisor. Before you repair, '
        f'run "nova-manage placement heal_allocations{force} '
        f'--skip-port-allocations --instance {difference.consumer}".'
    )


def _for_each(command: str, ports: Sequence[Port]) -> str:
    return ' '.join(f'Run "{command} {port.id}".' for port in ports)
