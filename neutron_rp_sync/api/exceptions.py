"""API errors. The name of each class is the ``type`` in its reply."""

import contextlib
from collections.abc import Iterator

from neutron_lib import exceptions

from neutron_rp_sync.model import problems


class AgentResourceSyncNotFound(exceptions.NotFound):
    message = 'Agent %(id)s has no resource sync: %(reason)s.'


class AgentResourceProviderNotFound(exceptions.NotFound):
    message = 'Resource provider %(id)s was not found: %(reason)s.'


class AgentResourceProviderInUse(exceptions.InUse):
    message = 'Resource provider %(name)s cannot be deleted: %(reason)s.'


class AgentResourceProviderNotClosed(exceptions.ServiceUnavailable):
    message = (
        'The change is stored, but may not be in Placement yet. The server '
        'keeps trying. %(cause)s'
    )


class AgentResourceStatusNotFound(exceptions.NotFound):
    message = "There is no status report %(id)s. The only one is 'cloud'."


class AgentResourceFitBusy(exceptions.ServiceUnavailable):
    message = 'Other fits were asked for just now. Ask again later.'


class PlacementUnavailable(exceptions.ServiceUnavailable):
    message = '%(code)s: %(cause)s'


@contextlib.contextmanager
def placement_needed() -> Iterator[None]:
    try:
        yield
    except problems.SyncError as error:
        raise PlacementUnavailable(
            code=error.problem.code, cause=error.problem.message
        ) from None
