"""Log how an attempt ended, and only when that is news."""

from oslo_log import log

from neutron_rp_sync.db import queue
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)


def finished(
    claim: queue.Claim,
    result: queue.Result | None,
    writes: int,
    crash: Exception | None,
) -> None:
    agent = claim.agent
    who = f'{agent.agent_type} {agent.id} on {quote(agent.host)}'
    if result is None:
        LOG.debug('%s no longer reports resources', who)
        return
    if error := result.error:
        if error.repeats(claim.error):
            LOG.debug('The sync of %s failed again: %s', who, error.code)
        elif claim.learnt_nothing(result):
            LOG.warning('Cannot check %s: %s', who, error.message)
        else:
            LOG.warning(
                'The sync of %s failed with %s: %s',
                who,
                error.code,
                error.message,
                exc_info=crash,
            )
    elif claim.error:
        LOG.info('%s is synced again, after %s', who, claim.error.code)
    elif writes:
        LOG.info('%s is synced (%s, %d writes)', who, claim.trigger, writes)
    else:
        LOG.debug('%s was already synced', who)
    for warning in result.warnings:
        if warning.to_dict() not in claim.warnings:
            LOG.warning('%s has %s: %s', who, warning.code, warning.message)
