"""Add the state of the sync to the built-in ``network agent show``."""

import argparse
import logging
from typing import Any

from cliff import columns, hooks

from neutron_rp_sync.osc import output, render
from neutron_rp_sync.osc.client import SYNCS, ApiError, Client
from neutron_rp_sync.text import printable

LOG = logging.getLogger(__name__)


class ShowSyncState(hooks.CommandHook):
    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        return parser

    def get_epilog(self) -> str:
        return (
            'For an agent that reports resources to Placement, '
            'neutron-rp-sync adds sync_state, sync_error, sync_warnings, '
            'last_synced_at and closed_reason.'
        )

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        """Add our fields to ``return_code``, which is the command's data."""
        try:
            return self._extended(parsed_args, *return_code)
        # Our addition must never fail the built-in command.
        except Exception as error:
            takes_no_part = isinstance(error, ApiError) and error.status < 500
            if not takes_no_part:
                LOG.warning('No sync state: %s', printable(str(error)))
            return return_code

    def _extended(
        self, args: argparse.Namespace, names: Any, values: Any
    ) -> output.Table:
        agent_id = dict(zip(names, values, strict=True))['id']
        sync = Client(self.cmd.app).show(SYNCS, agent_id)
        error = None
        if sync['error_code']:
            error = f'{sync["error_code"]}: {sync["error_message"]}'
        added = {
            'sync_state': output.cell(args, sync['state'], None),
            'sync_error': error and output.cell(args, error, None),
            'sync_warnings': output.cell(
                args, sync['warnings'], render.problems
            ),
            'last_synced_at': sync['last_synced_at'],
            'closed_reason': sync['closed_reason'],
        }
        kept = [_harmless(args, value) for value in values]
        return (*names, *added), (*kept, *added.values())


def _harmless(args: argparse.Namespace, value: object) -> object:
    """Escape control codes in a built-in field, such as the agent's host."""
    if isinstance(value, str):
        return output.cell(args, value, None)
    if (
        isinstance(value, columns.FormattableColumn)
        and args.formatter == 'table'
    ):
        return '\n'.join(map(printable, value.human_readable().split('\n')))
    return value
