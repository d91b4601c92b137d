"""Errors and warnings. Each message names the fault, then the next step."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Sequence

from neutron_lib import constants
from oslo_utils import strutils

from neutron_rp_sync.codes import ErrorCode, WarningCode
from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.text import printable, quote, some_of

_MOST_CAUSES = 8
_URL_CREDENTIALS = re.compile(r'(?<=://)[^/\s]*@')
_REQUEST_ID = re.compile(r'req-[0-9a-f-]{36}')


@dataclasses.dataclass(frozen=True)
class Problem:
    # An ErrorCode or a WarningCode. The type is str because another release of
    # the plugin may have stored a code that this release lacks.
    code: str
    message: str

    def to_dict(self) -> dict[str, str]:
        return {'code': str(self.code), 'message': self.message}

    def repeats(self, message: object) -> bool:
        """Tell whether ``message`` equals ours, ignoring request IDs."""
        return isinstance(message, str) and (
            _REQUEST_ID.sub('', self.message) == _REQUEST_ID.sub('', message)
        )


class SyncError(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


class PlacementDown(SyncError):
    """Placement cannot be used at all, so the whole sync attempt stops."""


class Rejected(SyncError):
    """Placement refused one request. The sync goes on with other providers."""


class Stale(SyncError):
    """Placement changed after we read it. The caller must read it again."""


def summarize(errors: Iterable[Problem]) -> Problem | None:
    """Merge the errors of one sync attempt into a single error to store."""
    order: list[str] = list(ErrorCode)
    causes = sorted(dict.fromkeys(errors), key=lambda e: order.index(e.code))
    if not causes:
        return None
    messages = [cause.message for cause in causes[:_MOST_CAUSES]]
    if len(causes) > _MOST_CAUSES:
        messages.append(f'There are {len(causes) - _MOST_CAUSES} more errors.')
    return Problem(causes[0].code, ' '.join(messages))


def _scrub(text: object) -> str:
    """Return external text as one short printable line, without secrets."""
    line = _URL_CREDENTIALS.sub('', ' '.join(str(text).split()))
    return printable(strutils.mask_password(line)[:600].rstrip('.'))


def invalid_report(
    option: str, subject: str, fault: str, configured_in: str | None
) -> Problem:
    what = configured_in or 'the configuration of the agent and restart it'
    return Problem(
        ErrorCode.INVALID_REPORT,
        f'{option}: {subject} {fault}. Correct {what}; until then the old '
        'capacity stays.',
    )


def hypervisor_not_found(
    name: str,
    options: Collection[str],
    near: Sequence[str],
    naming: ProviderNaming,
) -> Problem:
    parts = [
        f'Placement has no provider named {quote(name)}, which the agent '
        f'reports in {" and ".join(options)}.'
    ]
    if near:
        parts.append(f'It has {some_of(map(quote, near), 3)}.')
    else:
        parts.append('Check that nova-compute runs on that host.')
    if naming.configured_in:
        parts.append(
            f'If Nova uses another name, correct {naming.configured_in}. If '
            f'the host runs no servers, remove {constants.RP_BANDWIDTHS} '
            'there.'
        )
        return Problem(ErrorCode.HYPERVISOR_NOT_FOUND, ' '.join(parts))
    fixes, removals = [], []
    if constants.RP_HYPERVISORS in options:
        removals.append(constants.RP_BANDWIDTHS)
        fixes.append(
            'set resource_provider_default_hypervisor or '
            f'{constants.RP_HYPERVISORS} to it'
        )
    if rates := sorted(set(options) - {constants.RP_HYPERVISORS}):
        removals.extend(rates)
        fixes.append(
            'write it before the colon of the packet rate (a rate written '
            "':5000' is keyed by the agent's host)"
        )
    parts.append(f'If Nova uses another name, {" and ".join(fixes)}.')
    parts.append(
        f'If the host runs no servers, remove {" and ".join(removals)} from '
        'its configuration.'
    )
    return Problem(ErrorCode.HYPERVISOR_NOT_FOUND, ' '.join(parts))


def packet_rate_on_device(name: str, host: str, option: str) -> Problem:
    return Problem(
        ErrorCode.HYPERVISOR_NOT_FOUND,
        f'{option}: {quote(name)} is a bridge or a device, and Placement has '
        'no hypervisor of that name. A packet rate belongs to a whole '
        "hypervisor. Before the colon, write Nova's name for it, or nothing "
        f"for the agent's host {quote(host)}.",
    )


def placement_unreachable(endpoint: str, cause: object) -> Problem:
    return Problem(
        ErrorCode.PLACEMENT_UNREACHABLE,
        f'Cannot reach Placement at {_scrub(endpoint)}: {_scrub(cause)}. '
        'Check the service, and the [placement] group of neutron.conf.',
    )


def placement_too_slow() -> Problem:
    return Problem(
        ErrorCode.PLACEMENT_UNREACHABLE,
        'Placement answers so slowly that the sync reached its deadline. '
        "Check Placement's load, or raise [rp_sync] request_timeout.",
    )


def keystone_unreachable(address: object, cause: object) -> Problem:
    return Problem(
        ErrorCode.PLACEMENT_UNREACHABLE,
        f'Cannot reach Keystone at {_scrub(address)}, for a token to use '
        f'Placement: {_scrub(cause)}. Check Keystone, and auth_url in the '
        '[placement] group of neutron.conf.',
    )


def placement_auth_failed(cause: object) -> Problem:
    return Problem(
        ErrorCode.PLACEMENT_AUTH_FAILED,
        f'Neutron may not use Placement: {_scrub(cause)}. Check the '
        'credentials in the [placement] group of neutron.conf, and that '
        'their user has the service or admin role.',
    )


def placement_rejected(
    action: str, status: int, detail: str, request_id: str | None
) -> Problem:
    return Problem(
        ErrorCode.PLACEMENT_REJECTED,
        f'Placement answered {status} when asked to {action}: '
        f"{_scrub(detail)}. Look for the request in Placement's log "
        f'({_scrub(request_id or "it sent no request id")}).',
    )


def name_taken(name: str, holder_name: str, holder_uuid: str) -> Problem:
    return Problem(
        ErrorCode.PROVIDER_CONFLICT,
        f'The name {quote(name)} belongs to the provider '
        f'{printable(holder_uuid)} ({quote(holder_name)}). Prune, delete or '
        'rename that provider.',
    )


def outranked(name: str, agent_id: str, host: str) -> Problem:
    return Problem(
        ErrorCode.PROVIDER_CONFLICT,
        f'The agent {printable(agent_id)} on {quote(host)} reports '
        f'{quote(name)} differently, and wins because it started last. Make '
        'the two agree, or delete the agent that no longer runs.',
    )


def kept_changing(action: str) -> Problem:
    return Problem(
        ErrorCode.PROVIDER_CONFLICT,
        f'Every try to {action} met a generation conflict. If this lasts, '
        "look in Placement's log for another writer.",
    )


def explain(error: Exception) -> Problem:
    """Return the Problem to store and show for any exception."""
    if isinstance(error, SyncError):
        return error.problem
    return Problem(
        ErrorCode.INTERNAL_ERROR,
        f'Unexpected {type(error).__name__}: {_scrub(error)}. The log of '
        'the Neutron server has the traceback; please report it.',
    )


def unschedulable(name: str, reason: str, fix: str) -> Problem:
    return Problem(
        WarningCode.UNSCHEDULABLE,
        f'Nova cannot use {quote(name)}: {reason}. {fix}.',
    )


def capacity_in_use(
    name: str, excesses: Iterable[str], consumers: Iterable[str]
) -> Problem:
    return Problem(
        WarningCode.CAPACITY_IN_USE,
        f'{quote(name)} has more allocated than is reported '
        f'({"; ".join(excesses)}). Move or delete the consumers: '
        f'{printable(some_of(consumers, 20))}.',
    )


def duplicate_capacity(
    names: Iterable[str], hypervisor: str, agent_id: str, host: str
) -> Problem:
    return Problem(
        WarningCode.DUPLICATE_CAPACITY,
        f'The hypervisor {quote(hypervisor)} also offers '
        f'{some_of(map(quote, names), 3)}, under another name of the host. '
        f'The agent {printable(agent_id)} on {quote(host)} reports that. If '
        'the host was renamed, delete that agent.',
    )


def shared_hypervisor(hypervisor: str, hosts: Iterable[str]) -> Problem:
    return Problem(
        WarningCode.SHARED_HYPERVISOR,
        f'The chassis of {some_of(map(quote, hosts), 3)} name one hypervisor, '
        f'{quote(hypervisor)}, so Nova takes the bridges of all for its. On '
        "each host, name that host's own hypervisor in "
        'resource_provider_hypervisors. On a DPU, set card-serial-number.',
    )


def trait_collision(trait: str, physnets: Iterable[str]) -> Problem:
    return Problem(
        WarningCode.TRAIT_COLLISION,
        f'The physnets {some_of(map(quote, physnets))} share the trait '
        f'{trait}, so Nova cannot tell them apart. Rename all but one.',
    )


def agent_down() -> Problem:
    return Problem(
        WarningCode.AGENT_DOWN,
        'The agent is down, so its capacity is closed, or soon will be. Start '
        'the agent. If it will not come back, as after a rename of its host, '
        'run "openstack network agent delete".',
    )
