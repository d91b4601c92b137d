"""Our tables. A column of _LONG_TEXT holds JSON; see model/stored.py."""

import dataclasses
import datetime
from collections.abc import Callable, Iterable
from typing import Any

import sqlalchemy as sa
from neutron.db.models import agent as agent_models
from neutron_lib.db import model_base
from oslo_config import cfg
from oslo_utils import timeutils
from sqlalchemy.dialects import mysql

from neutron_rp_sync.db import engine

_LONG_TEXT = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')
# For names in any script, in which letter case matters.
_BINARY = {'mysql_charset': 'utf8mb4', 'mysql_collate': 'utf8mb4_bin'}


def _table(name: str, *columns: sa.Column[Any], **options: Any) -> sa.Table:
    metadata = model_base.BASEV2.metadata
    return sa.Table(name, metadata, *columns, mysql_engine='InnoDB', **options)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default='0')


def _sync_columns(reporters: sa.Table) -> list[sa.Column[Any]]:
    """Return the columns of a sync's row. ``SyncState`` documents them."""
    return [
        sa.Column(
            'agent_id',
            reporters.c.id.type,
            sa.ForeignKey(reporters.c.id, ondelete='CASCADE'),
            primary_key=True,
        ),
        _counter('requested_revision'),
        _counter('finished_revision'),
        _counter('full_revision'),
        sa.Column('thorough_revision', sa.BigInteger, key='manual_revision'),
        sa.Column('requested_by', _LONG_TEXT),
        sa.Column(
            'recheck', sa.Boolean, nullable=False, server_default=sa.false()
        ),
        sa.Column('recheck_all', sa.Boolean),
        sa.Column('trigger', sa.String(32)),
        sa.Column('requested_at', sa.DateTime),
        sa.Column('leads', _LONG_TEXT, key='extra_hypervisors'),
        sa.Column('strays', _LONG_TEXT),
        # ``started_ms`` and ``lease_expires_ms`` are times of engine.Clock.
        _counter('started_ms'),
        sa.Column('lease_token', sa.String(36)),
        _counter('lease_expires_ms'),
        _counter('attempts'),
        sa.Column('error_code', sa.String(32)),
        sa.Column('error_message', _LONG_TEXT),
        sa.Column('warnings', _LONG_TEXT),
        sa.Column('last_attempt_at', sa.DateTime),
        sa.Column('last_synced_at', sa.DateTime),
        sa.Column('report_digest', sa.String(64)),
        sa.Column('memory', _LONG_TEXT, key='last_written'),
        sa.Column('closed', sa.String(32)),
        sa.Column('watched', sa.Boolean),
    ]


agents: sa.Table = agent_models.Agent.__table__
agent_syncs = _table('rp_sync_agents', *_sync_columns(agents))

# Our copy of OVN's chassis. Its columns have the names of Neutron's ``agents``
# table, so that the same queries serve both.
chassis = _table(
    'rp_sync_chassis',
    sa.Column('id', sa.String(255), primary_key=True),
    sa.Column('agent_type', sa.String(255), nullable=False),
    sa.Column('host', sa.String(255), nullable=False, index=True),
    sa.Column('configurations', _LONG_TEXT, nullable=False),
    sa.Column('resources_synced', sa.Boolean),
    sa.Column('started_at', sa.DateTime, nullable=False),
    sa.Column('heartbeat_timestamp', sa.DateTime, nullable=False),
    sa.Column('alive', sa.Boolean, nullable=False),
    sa.Column('vanished_at', sa.DateTime),
    _counter('revision'),
    sa.Column('sb_cluster', sa.String(36)),
    sa.Column('sb_index', sa.BigInteger),
    **_BINARY,
)
chassis_syncs = _table(
    'rp_sync_chassis_syncs', *_sync_columns(chassis), **_BINARY
)

# Providers that no agent would write, while their sync is pending.
orphans = _table(
    'rp_sync_orphans',
    sa.Column('id', sa.String(36), primary_key=True),
    sa.Column('agent_type', sa.String(255), nullable=False),
    sa.Column('host', sa.String(255), nullable=False),
    sa.Column('configurations', _LONG_TEXT, nullable=False),
    sa.Column('resources_synced', sa.Boolean),
    sa.Column('started_at', sa.DateTime, nullable=False),
    **_BINARY,
)
orphan_syncs = _table(
    'rp_sync_orphan_syncs', *_sync_columns(orphans), **_BINARY
)

host_index = _table(
    'rp_sync_host_index',
    # A digest of a host's or a hypervisor's name in lower case.
    sa.Column('digest', sa.String(32), primary_key=True),
    sa.Column('source', sa.String(16), primary_key=True),
    sa.Column('reporter_id', sa.String(255), primary_key=True, index=True),
    **_BINARY,
)

deleted_agents = _table(
    'rp_sync_deleted_agents',
    # A digest of the type and the host.
    sa.Column('id', sa.String(32), primary_key=True),
    sa.Column('hypervisors', _LONG_TEXT, nullable=False),
)

disabled_providers = _table(
    'rp_sync_disabled_providers',
    sa.Column('provider_id', sa.String(36), primary_key=True),
    sa.Column('provider_name', _LONG_TEXT, nullable=False),
    sa.Column('reason', _LONG_TEXT),
    sa.Column('user_id', sa.String(255)),
    sa.Column('disabled_at', sa.DateTime, nullable=False),
)

history = _table(
    'rp_sync_history',
    sa.Column(
        'id',
        sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
        primary_key=True,
    ),
    sa.Column('created_at', sa.DateTime, nullable=False, index=True),
    sa.Column('action', sa.String(32), nullable=False),
    sa.Column('agent_id', sa.String(255), index=True),
    sa.Column('agent_type', sa.String(255)),
    sa.Column('host', sa.String(255)),
    sa.Column('hypervisor', sa.String(255)),
    sa.Column('provider_id', sa.String(36)),
    sa.Column('provider_name', _LONG_TEXT),
    sa.Column('before', _LONG_TEXT),
    sa.Column('after', _LONG_TEXT),
    sa.Column('message', _LONG_TEXT),
    sa.Column('trigger', sa.String(32)),
    sa.Column('user_id', sa.String(255)),
    sa.Column('request_id', sa.String(255)),
    **_BINARY,
)

schedules = _table(
    'rp_sync_audit',
    sa.Column('id', sa.Integer, primary_key=True, autoincrement=False),
    _counter('started_ms'),
)

# The servers whose allocation is yet to be settled. Times are on engine.Clock.
servers = _table(
    'rp_sync_servers',
    sa.Column('id', sa.String(255), primary_key=True),
    sa.Column('host', sa.String(255), nullable=False, index=True),
    # A SettleRequest.
    sa.Column('request', _LONG_TEXT, nullable=False),
    _counter('revision'),
    _counter('requested_ms'),
    _counter('due_ms'),
    _counter('attempts'),
    # Why the last attempt left it waiting.
    sa.Column('reason', _LONG_TEXT),
    sa.Column('lease_token', sa.String(36)),
    _counter('lease_expires_ms'),
    **_BINARY,
)

# The bound ports whose device_id was edited, with the one that they had.
edited_ports = _table(
    'rp_sync_edited_ports',
    sa.Column(
        'port_id',
        sa.String(36),
        sa.ForeignKey('ports.id', ondelete='CASCADE'),
        primary_key=True,
    ),
    sa.Column('device_id', sa.String(36), nullable=False, index=True),
)

# The bound ports that count only while they fit, or may be abandoned. See
# guarantees/standings.py.
port_standings = _table(
    'rp_sync_port_standings',
    sa.Column(
        'port_id',
        sa.String(36),
        sa.ForeignKey('ports.id', ondelete='CASCADE'),
        primary_key=True,
    ),
    _counter('unchecked_ms'),
    _counter('idle_audits'),
)

# The servers from under which a guaranteed port was deleted, until an audit
# finds that they hold nothing for it.
port_losses = _table(
    'rp_sync_port_losses',
    sa.Column('server_id', sa.String(36), primary_key=True),
)

# The networks that have a trait of their own. See guarantees/segments.py.
networks = _table(
    'rp_sync_networks',
    sa.Column('id', sa.String(36), primary_key=True),
    sa.Column('physnets', _LONG_TEXT, nullable=False),
    sa.Column('is_ready', sa.Boolean, nullable=False),
    _counter('pending_ms'),
)

# Who is running a fit. See capacity/turns.py.
fit_turns = _table(
    'rp_sync_fit_turns',
    sa.Column('id', sa.Integer, primary_key=True, autoincrement=False),
    sa.Column('holder', sa.String(36), nullable=False, unique=True),
    _counter('expires_ms'),
)

# The guarantees that release 2.0 had yet to place. Each start empties it.
admissions = _table(
    'rp_sync_admissions',
    sa.Column('port_id', sa.String(36), primary_key=True),
    _counter('due_ms'),
    sa.Column('is_reserved', sa.Boolean, nullable=False),
)

admission_counts = _table(
    'rp_sync_admission_counts',
    sa.Column('provider_id', sa.String(36), primary_key=True),
    _counter('admitted'),
)

last_runs = _table(
    'rp_sync_status',
    sa.Column('name', sa.String(64), primary_key=True),
    sa.Column('value', _LONG_TEXT),
    _counter('updated_ms'),
)


_DISABLED_IDS = sa.select(disabled_providers.c.provider_id)
# A column for other queries. If it is false, they skip read_disabled_ids.
ANY_DISABLED = _DISABLED_IDS.exists()


def read_disabled_ids(connection: sa.Connection) -> frozenset[str]:
    return frozenset(connection.scalars(_DISABLED_IDS))


@dataclasses.dataclass(frozen=True)
class Tables:
    """Where one source keeps its reporters, and their syncs."""

    reporters: sa.Table
    syncs: sa.Table
    alive: sa.ColumnElement[bool]
    # Normalizes an ID as typed: an agent's UUID is stored in lower case.
    spell_id: Callable[[str], str]

    @property
    def joined(self) -> sa.Join:
        return self.reporters.outerjoin(self.syncs)

    def has_id(self, ids: Iterable[str]) -> sa.ColumnElement[bool]:
        return engine.is_one_of(self.reporters.c.id, map(self.spell_id, ids))


def _alive_since() -> datetime.datetime:
    silence = datetime.timedelta(seconds=cfg.CONF.agent_down_time)
    return timeutils.utcnow() - silence


ALIVE_SINCE = sa.bindparam(
    'alive_since', type_=sa.DateTime, callable_=_alive_since
)
AGENTS, CHASSIS, ORPHANS = 'agents', 'chassis', 'orphans'
TABLES = {
    AGENTS: Tables(
        agents,
        agent_syncs,
        agents.c.heartbeat_timestamp >= ALIVE_SINCE,
        str.lower,
    ),
    CHASSIS: Tables(chassis, chassis_syncs, chassis.c.alive, str),
    ORPHANS: Tables(orphans, orphan_syncs, sa.false(), str),
}


@engine.transaction
def missing_from_database(connection: sa.Connection) -> list[str]:
    inspector = sa.inspect(connection)
    missing = []
    for name, table in model_base.BASEV2.metadata.tables.items():
        if not name.startswith('rp_sync_'):
            continue
        if not inspector.has_table(name):
            missing.append(f'the table {name}')
            continue
        found = {each['name'] for each in inspector.get_columns(name)}
        missing.extend(
            f'the column {name}.{column.name}'
            for column in table.columns
            if column.name not in found
        )
    return missing
