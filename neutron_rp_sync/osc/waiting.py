"""Wait for syncs that were requested."""

import time
from typing import Any

from neutron_rp_sync.codes import State
from neutron_rp_sync.osc import lookup, render
from neutron_rp_sync.osc.client import ApiError, Client, Resource
from neutron_rp_sync.text import some_of

# More ids than this would make too long a URL.
_MOST_IDS_IN_A_QUERY = 25


class Awaited:
    def __init__(self, client: Client, terminal: Any) -> None:
        self._client = client
        self._terminal = terminal
        # The latest known sync of each agent, by agent ID.
        self.syncs: dict[str, Resource] = {}
        self.failures: list[str] = []
        # By agent ID, the revision that we are still waiting for.
        self._revisions: dict[str, int] = {}

    def add(self, sync: Resource) -> None:
        self.syncs[sync['id']] = sync
        self._revisions[sync['id']] = sync['requested_revision']

    def unfinished(self) -> str:
        return some_of(render.agent(self.syncs[a]) for a in self._revisions)

    def wait(self, seconds: float, **filters: object) -> None:
        """Poll until every sync has finished, or the time is up.

        :param filters: narrow the polling query. They must match every agent
            that was added.
        """
        deadline = time.monotonic() + seconds
        total, pause = len(self._revisions), 0.1
        try:
            while (
                self._revisions and (left := deadline - time.monotonic()) > 0
            ):
                done = total - len(self._revisions)
                self._progress(f'{render.bar(done, total, 40)} {done}/{total}')
                time.sleep(min(pause, left))
                pause = min(pause * 2, 2)
                self._poll(filters)
        finally:
            self._progress('')

    def _poll(self, filters: dict[str, object]) -> None:
        few = len(self._revisions) <= _MOST_IDS_IN_A_QUERY
        ids = list(self._revisions) if few else None
        try:
            listed = lookup.syncs(self._client, id=ids, **filters)
        except ApiError as error:
            if error.status in (401, 403):
                raise
            # Keep polling: Neutron may be restarting, and the requested syncs
            # survive that.
            return
        by_id = {sync['id']: sync for sync in listed}
        for agent_id, revision in list(self._revisions.items()):
            sync = by_id.get(agent_id)
            if sync is None:
                del self._revisions[agent_id]
                self.failures.append(
                    f'{render.agent(self.syncs[agent_id])} was deleted, or no '
                    'longer reports resources.'
                )
                continue
            self.syncs[agent_id] = sync
            if sync['finished_revision'] < revision:
                continue
            del self._revisions[agent_id]
            if sync['error_code']:
                # Show our attempt as failed, even if a heartbeat has already
                # requested a retry and made the state pending.
                sync['state'] = State.FAILED.value
                self.failures.append(
                    f'{render.agent(sync)} failed with {sync["error_code"]}: '
                    + sync['error_message']
                )

    def _progress(self, line: str) -> None:
        if self._terminal.isatty():
            self._terminal.write(f'\r{line:60}\r')
            self._terminal.flush()
