"""The errors of admission. A class's name is the ``type`` in the reply."""

from neutron_lib import exceptions
from oslo_log import log

LOG = log.getLogger(__name__)


class GuaranteeRefused(exceptions.Conflict):
    message = 'A bound port cannot have this guarantee: %(cause)s.'


class GuaranteeServerBusy(exceptions.Conflict):
    message = 'A guarantee cannot change now: %(cause)s. Try again afterwards.'


class GuaranteeUnverified(exceptions.ServiceUnavailable):
    message = (
        "A server's guarantee cannot change while %(service)s does not "
        'answer. Nothing was changed. Try again later.'
    )


def unverified(service: str, cause: object) -> Exception:
    LOG.warning("Cannot change a server's guarantee: %s", cause)
    return GuaranteeUnverified(service=service)
