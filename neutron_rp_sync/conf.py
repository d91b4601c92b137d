"""The [rp_sync] options, and ours among the [quotas]."""

import dataclasses

from oslo_config import cfg

from neutron_rp_sync.codes import Quota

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
        help='Seconds within which Placement or Nova must answer one request '
        "in full, with Keystone's token. It takes the place of [placement] "
        'timeout and [nova] timeout. One attempt to sync an agent may take '
        'twenty times as long.',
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
    cfg.IntOpt(
        'history_days',
        default=30,
        min=1,
        max=3650,
        help='Days for which the history keeps an event. '
        'neutron-periodic-workers deletes older ones.',
    ),
    cfg.BoolOpt(
        'reserve_withdrawn',
        help='Set reserved to the total on capacity that is closed or '
        'withdrawn, and still in use. It needs Placement 14 or later: older '
        'ones then refuse to migrate the servers that remain. If false, only '
        'what is free is reserved, and within 30 seconds what a server '
        'leaves. If it is not set, the plugin finds out once a day what '
        'Placement does, with a scratch provider.',
    ),
    cfg.ListOpt(
        'offloaded_physnets',
        default=[],
        help='Physnets on which bridges take direct ports by hardware '
        "offload. On any other, a bridge leaves the SR-IOV agent's vnic "
        'types to that agent, if it maps the physnet on the same host.',
    ),
]
QUOTA_GROUP = 'QUOTAS'
QUOTA_OPTS = [
    cfg.IntOpt(
        f'quota_{name}',
        default=-1,
        max=2**31 - 1,
        help=f'How much guaranteed {what} the ports of one project may have '
        'in all. A negative value means unlimited.',
    )
    for name, what in (
        (Quota.EGRESS, 'egress bandwidth, in kbit/s,'),
        (Quota.INGRESS, 'ingress bandwidth, in kbit/s,'),
        (Quota.PACKET_RATE, 'packet rate, in kpps,'),
    )
]


@dataclasses.dataclass(frozen=True)
class Settings:
    workers: int
    request_timeout: int
    lease_time: int
    audit_interval: int
    history_days: int
    reserve_withdrawn: bool | None
    offloaded_physnets: list[str]

    @property
    def attempt_deadline(self) -> int:
        return 20 * self.request_timeout

    @property
    def tick(self) -> float:
        """Seconds between checks for an expired lease or a due audit."""
        return min(self.lease_time, self.audit_interval or 60, 60) / 4


def load(conf: cfg.ConfigOpts) -> Settings:
    """Read all options at once, so that a bad value fails at startup."""
    conf.register_opts(OPTS, GROUP)
    return Settings(**{opt.dest: conf[GROUP][opt.dest] for opt in OPTS})


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    return [(GROUP, list(OPTS)), (QUOTA_GROUP.lower(), list(QUOTA_OPTS))]
