"""Write a sync's outcome to the log and the history, omitting repeats."""

import dataclasses
import json

from oslo_log import log

from neutron_rp_sync.codes import Action, ErrorCode, Trigger
from neutron_rp_sync.db.models import ORPHANS
from neutron_rp_sync.history import store as history
from neutron_rp_sync.history.event import Event
from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.reporters.outcome import Outcome, Write
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import Attempt
from neutron_rp_sync.text import printable, quote

LOG = log.getLogger(__name__)


def record(
    reporter: Reporter, attempt: Attempt, outcome: Outcome, request_id: str
) -> None:
    """Log an attempt's writes and result, and add them to the history.

    :param reporter: the agent or chassis as it was before the attempt.
    """
    state = reporter.sync
    who = printable(
        f'{reporter.agent_type} {reporter.id} on {quote(reporter.host)}'
    )
    common = Event(
        Action.FAILED,
        reporter.id,
        reporter.agent_type,
        reporter.host,
        trigger=state.trigger if state.requested else Trigger.AUDIT,
        user_id=(state.requested_by or {}).get('user_id'),
        request_id=request_id,
    )
    if reporter.key.source == ORPHANS:
        common = dataclasses.replace(
            common, agent_id=None, host=None, hypervisor=reporter.host
        )
    events = [_note_write(who, write, common) for write in outcome.writes]
    if not isinstance(outcome.stopped_by, queue_store.LeaseLost):
        events += _note_result(who, reporter, attempt, outcome, common)
        for warning in outcome.warnings:
            if warning not in (state.warnings or ()):
                LOG.warning(
                    '%s has %s: %s', who, warning.code, warning.message
                )
    history.add(events)


def _note_write(who: str, write: Write, common: Event) -> Event:
    LOG.info(
        '%s: %s on %s, from %s to %s. %s',
        who,
        write.action,
        quote(write.name),
        json.dumps(write.before),
        json.dumps(write.after),
        write.message or '',
    )
    return dataclasses.replace(
        common,
        action=write.action,
        hypervisor=write.key.hypervisor,
        provider_id=write.uuid,
        provider_name=write.name,
        before=write.before,
        after=write.after,
        message=write.message,
    )


def _note_result(
    who: str,
    reporter: Reporter,
    attempt: Attempt,
    outcome: Outcome,
    common: Event,
) -> list[Event]:
    state, error = reporter.sync, outcome.error
    if error is None:
        if state.error_code is None or outcome.digest is None:
            return []
        LOG.info('%s is synced again, after %s', who, state.error_code)
        return [
            dataclasses.replace(
                common, action=Action.RECOVERED, before=state.error_code
            )
        ]
    if error.repeats(state.error_message):
        LOG.debug('The sync of %s failed again: %s', who, error.code)
        return []
    if attempt.proves_nothing(outcome):
        LOG.warning('Cannot check %s: %s', who, error.message)
        return []
    is_bug = error.code is ErrorCode.INTERNAL_ERROR
    LOG.warning(
        'The sync of %s failed with %s: %s',
        who,
        error.code,
        error.message,
        exc_info=outcome.stopped_by if is_bug else None,
    )
    return [
        dataclasses.replace(
            common,
            before=state.error_code,
            after=str(error.code),
            message=error.message,
        )
    ]
