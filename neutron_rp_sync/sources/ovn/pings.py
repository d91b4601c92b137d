"""Ping OVN's chassis, so that ML2/OVN notices a crashed ovn-controller.

A ping raises ``nb_cfg``, and a chassis is dead once it is two behind. ML2/OVN
pings only when somebody lists the agents.
"""

import functools
import threading
import time
from typing import Any

from neutron_lib.callbacks import events, priority_group, registry, resources
from oslo_config import cfg
from oslo_log import log

from neutron_rp_sync.periodic import schedule

LOG = log.getLogger(__name__)


class Pinger:
    def __init__(self, mechanism: Any) -> None:
        self._mechanism = mechanism
        self._thread: threading.Thread | None = None

    def subscribe(self) -> None:
        # ML2/OVN connects at this event, so run after it.
        registry.subscribe(
            self._start,
            resources.PROCESS,
            events.AFTER_INIT,
            priority=priority_group.PRIORITY_DEFAULT + 1,
        )

    def _start(self, *args: object, **kwargs: object) -> None:
        # ML2/OVN never connects in the periodic workers, and a ping there
        # would wait for ever.
        if self._thread or not self._mechanism._post_fork_event.is_set():
            return
        self._mechanism.ping_all_chassis = functools.partial(
            self._ping_if_northd_is_up, self._mechanism.ping_all_chassis
        )
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _ping_if_northd_is_up(self, ping: Any) -> bool:
        """Send no ping while the last has not reached the southbound side.

        Without ovn-northd no chassis can answer, and a second ping, ours or
        that of a list of agents, would make all of them seem dead.
        """
        state = self._mechanism.nb_ovn.nb_global
        return bool(state.sb_cfg == state.nb_cfg and ping())

    def _run(self) -> None:
        # ML2/OVN itself sends at most two pings in ``agent_down_time``.
        interval = max(cfg.CONF.agent_down_time // 4, 1)
        while True:
            time.sleep(interval)
            try:
                # Two workers that pinged at once would count as two pings.
                if schedule.claim(schedule.PING, interval):
                    self._mechanism.ping_all_chassis()
            except Exception as error:
                LOG.warning('Cannot ping the OVN chassis: %s', error)
