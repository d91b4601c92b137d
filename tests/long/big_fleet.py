"""A fleet that is in sync, written straight into the two databases."""

import datetime
import json
import types
import uuid

import sqlalchemy as sa

from neutron_rp_sync.db import models
from neutron_rp_sync.model.providers import Inventory
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.reporters.last_written import LastWritten, WrittenTree
from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sources.agents import AgentSource
from neutron_rp_sync.sync import steps
from tests.harness import fleet, values
from tests.harness.cloud import SMART_NIC, TEN_G

_NAMESPACES = {
    agents.OVS: '87ee7d5c-73bb-11e8-9008-c4d987b2a692',
    agents.SRIOV: '87f1895c-73bb-11e8-9008-c4d987b2a692',
}
_GENERATION = 2


def host(name):
    """Two agents, and with Nova's own twenty providers."""
    nics = {f'ens{n}': TEN_G for n in range(14)}
    return [fleet.host(name)[0], agents.sriov(name, nics)]


def _mappings(agent):
    options = agent['configurations']
    bridges = {k: [v] for k, v in options.get('bridge_mappings', {}).items()}
    return options.get('device_mappings', bridges)


def _learn_drivers(cloud):
    """Sync one host for real. That also defines the traits."""
    cloud.add_hypervisor('model')
    for state in host('model'):
        cloud.report(state)
        kind = state['agent_type']
        traits = cloud.read(f'model:{kind}', 'traits')
        if kind == agents.OVS:
            # The driver lists it, so it is in each report's digest, though
            # these agents cannot bind it and their providers lack it.
            traits = [*traits, SMART_NIC]
        yield types.SimpleNamespace(
            agent_type=kind,
            resource_provider_uuid5_namespace=_NAMESPACES[kind],
            get_standard_device_mappings=_mappings,
            supported_vnic_types=[
                trait.removeprefix('CUSTOM_VNIC_TYPE_') for trait in traits
            ],
        )


class _PlacementRows:
    def __init__(self, engine):
        self._engine = engine
        self._row_ids = {}
        self.providers, self._inventories, self._traits = [], [], []
        with engine.begin() as connection:
            self._ids = dict(
                connection.exec_driver_sql(
                    'SELECT name, id FROM traits UNION ALL '
                    'SELECT name, id FROM resource_classes'
                ).all()
            )

    def add(self, provider, name, parent, root, inventories, traits=()):
        key = self._row_ids[provider] = len(self._row_ids) + 1
        self.providers.append(
            {
                'id': key,
                'uuid': provider,
                'name': name,
                'parent_provider_id': self._row_ids.get(parent),
                'root_provider_id': self._row_ids[root],
                'generation': _GENERATION,
                'created_at': datetime.datetime.now(),
            }
        )
        of_provider = {'resource_provider_id': key}
        self._inventories += [
            {**of_provider, 'resource_class_id': self._ids[k], **vars(v)}
            for k, v in inventories.items()
        ]
        self._traits += [
            {**of_provider, 'trait_id': self._ids[trait]} for trait in traits
        ]

    def insert(self):
        with self._engine.begin() as connection:
            for name, rows in (
                ('resource_providers', self.providers),
                ('inventories', self._inventories),
                ('resource_provider_traits', self._traits),
            ):
                table = sa.table(name, *map(sa.column, rows[0]))
                connection.execute(table.insert(), rows)
                connection.exec_driver_sql(f'ANALYZE TABLE {name}')


def populate(cloud, hosts):
    drivers = list(_learn_drivers(cloud))
    source = AgentSource(drivers, 'rp_tunnelled')
    cloud.wipe()
    now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
    times = ('created_at', 'started_at', 'heartbeat_timestamp')
    placement = _PlacementRows(cloud.plane.placement_db)
    agent_rows, sync_rows, index_rows = [], [], []
    for name in fleet.names(hosts):
        root = str(uuid.uuid4())
        placement.add(root, name, None, root, {'MEMORY_MB': Inventory(4096)})
        for state in host(name):
            raw, record = source.parse_heartbeat(state), {}
            for each in values.build_tree(
                values.reporter_of(raw), name, root
            ).providers:
                placement.add(
                    *(each.uuid, each.name, each.parent, root),
                    *(each.inventories, each.traits - each.unbindable),
                )
                step = steps.make_step(each, None, steps.Surroundings())
                record[each.uuid] = step.to_record(
                    step.before.provider._replace(generation=_GENERATION)
                )
            last_written = LastWritten({name: WrittenTree(root, name, record)})
            agent_rows.append(
                {
                    **state,
                    **dict.fromkeys(times, now),
                    'id': str(uuid.uuid4()),
                    'configurations': json.dumps(state['configurations']),
                    'resources_synced': True,
                }
            )
            index_rows.append(
                (make_digest(name), 'agents', agent_rows[-1]['id'])
            )
            sync_rows.append(
                {
                    'agent_id': agent_rows[-1]['id'],
                    'report_digest': raw.digest,
                    'last_written': last_written.dump(),
                }
            )
    placement.insert()
    with cloud.plane.neutron_db.begin() as connection:
        connection.execute(models.agents.insert(), agent_rows)
        connection.execute(models.agent_syncs.insert(), sync_rows)
        connection.execute(models.host_index.insert().values(index_rows))
    print(f'{len(agent_rows)} agents, {len(placement.providers)} providers')
