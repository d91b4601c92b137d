"""Map Placement's error replies to PlacementDown, Rejected or Stale."""

from typing import NoReturn

import requests

from neutron_rp_sync.model import problems

_STALE_CODES = (
    'placement.concurrent_update',
    'placement.duplicate_name',
    'placement.inventory.inuse',
    'placement.resource_provider.inuse',
    'placement.resource_provider.cannot_delete_parent',
)
# Races for which Placement has no code, and answers 400, 404, 409 or 500.
_STALE_DETAILS = (
    'concurrently updated',
    'parent provider uuid does not exist',
    'race condition detected',
    'no resource provider with uuid',
)


class UnknownTrait(problems.Rejected):
    """The request named a trait that is not defined in Placement."""


class DoesNotFit(problems.Rejected):
    """An allocation is over a provider's capacity, or outside its units."""


class InternalError(problems.Rejected):
    """Placement answered 500. The write may still have been made."""


def raise_for(
    reply: requests.Response, action: str, endpoint: str
) -> NoReturn:
    status = reply.status_code

    def unreachable(cause: str) -> Exception:
        problem = problems.placement_unreachable(endpoint, cause)
        return problems.PlacementDown(problem)

    if status in (401, 403):
        raise problems.PlacementDown(
            problems.placement_auth_failed(f'{endpoint} answered {status}')
        )
    if status in (502, 503, 504):
        raise unreachable(f'it answered {status}')
    try:
        error = reply.json()['errors'][0]
        code, detail = error.get('code'), str(error['detail'])
    except (ValueError, LookupError, TypeError, AttributeError):
        # Do not quote the body: a proxy's error page may echo our headers,
        # including the token.
        if status != 500:
            raise unreachable(f'it answered {status}, and not JSON') from None
        code, detail = None, 'it gave no explanation'
    if code in _STALE_CODES or any(
        words in detail.lower() for words in _STALE_DETAILS
    ):
        raise problems.Stale(problems.kept_changing(action))
    problem = problems.placement_rejected(
        action, status, detail, reply.headers.get('x-openstack-request-id')
    )
    if 'No such trait' in detail:
        raise UnknownTrait(problem)
    if 'Unable to allocate inventory' in detail:
        raise DoesNotFit(problem)
    if status == 500:
        raise InternalError(problem)
    raise problems.Rejected(problem)
