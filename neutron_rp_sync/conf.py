"""The [rp_sync] options."""

import dataclasses

from oslo_config import cfg

GROUP = 'rp_sync'
OPTS = [
    cfg.IntOpt(
        'workers',
        default=4,
        min=1,
        max=256,
        help='How many agents each Neutron process syncs at once.',
    ),
    cfg.IntOpt(
        'request_timeout',
        default=30,
        min=1,
        max=3600,
        help='Seconds to wait for Placement to answer one request. It takes '
        'the place of [placement] timeout, for ML2/OVN too.',
    ),
    cfg.IntOpt(
        'lease_time',
        default=60,
        min=1,
        max=3600,
        help='Seconds after which the sync that a dead Neutron process was '
        'running passes to another. A live process renews its lease, so a '
        'sync may take longer than this.',
    ),
    cfg.IntOpt(
        'audit_interval',
        default=300,
        min=0,
        max=604800,
        help='Seconds between audits, for the whole deployment. An audit '
        'finds and repairs what changed in Placement behind our back. It '
        'runs in neutron-periodic-workers. 0 turns it off.',
    ),
]


@dataclasses.dataclass(frozen=True)
class Settings:
    workers: int
    request_timeout: int
    lease_time: int
    audit_interval: int

    @property
    def tick(self) -> float:
        """Seconds between looks for a lease that ran out, or an audit due."""
        return min(self.lease_time, self.audit_interval or 60, 60) / 4


def load(conf: cfg.ConfigOpts) -> Settings:
    """Read every option now, so that a bad value stops the start."""
    conf.register_opts(OPTS, GROUP)
    return Settings(**{opt.dest: conf[GROUP][opt.dest] for opt in OPTS})


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    return [(GROUP, list(OPTS))]
