"""Ask Nova whether nova-compute runs on a hypervisor."""

import time
from collections.abc import Collection

from neutron_rp_sync.nova.client import (
    BAD_REPLY,
    BAD_REPLY_ERRORS,
    Nova,
    NovaAbsent,
    NovaDown,
    NovaError,
    NovaNotFound,
)


class ComputeServices:
    def __init__(self, nova: Nova) -> None:
        self._nova = nova
        # Nova's last failure, and the time until which we repeat that failure
        # without asking Nova.
        self._down = '', 0.0

    def find_running(
        self, hypervisors: Collection[str], request_id: str | None
    ) -> list[str]:
        """Return those whose service is up, or raise ``NovaError``."""
        started = time.monotonic()
        if started < self._down[1]:
            raise NovaDown(self._down[0])
        try:
            return [
                h for h in sorted(hypervisors) if self._runs(h, request_id)
            ]
        except NovaAbsent:
            return []
        except NovaDown as error:
            # Remember a slow failure for as long as it took. A prune of many
            # providers then does not wait for a timeout on each.
            now = time.monotonic()
            if now - started > 1:
                self._down = str(error), now + (now - started)
            raise
        except BAD_REPLY_ERRORS:
            raise NovaError(BAD_REPLY) from None

    def _runs(self, name: str, request_id: str | None) -> bool:
        try:
            found = self._nova.get(
                '/os-hypervisors', request_id, hypervisor_hostname_pattern=name
            )['hypervisors']
        except NovaNotFound:
            # Nova answers 404 if no hypervisor matches, but so may a broken
            # proxy. A second request, which never gets 404 from Nova, tells.
            found = self._nova.get(
                '/os-services', request_id, binary='nova-compute', host=name
            )['services']
        return any(
            each['state'] != 'down'
            for each in found
            # Nova matches substrings, so cmp1 also finds cmp10.
            if each.get('hypervisor_hostname', name).lower() == name.lower()
        )
