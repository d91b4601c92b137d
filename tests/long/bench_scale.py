"""Measure an audit and a page of syncs, on a fleet written into the tables."""

import argparse
import datetime
import json
import re
import statistics
import time
import uuid

import sqlalchemy as sa

from neutron_rp_sync.db import models
from neutron_rp_sync.model import cache as memory
from neutron_rp_sync.model import drivers, report, tree
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.sandbox import agents
from tests.harness import fleet, full, planes
from tests.harness.cloud import SYNCS, TEN_G
from tests.long import bench

_NAMESPACES = {
    agents.OVS: '87ee7d5c-73bb-11e8-9008-c4d987b2a692',
    agents.SRIOV: '87f1895c-73bb-11e8-9008-c4d987b2a692',
}


def host(name):
    """Two agents, and with Nova's own twenty providers."""
    nics = {f'ens{n}': TEN_G for n in range(14)}
    return [fleet.host(name)[0], agents.sriov(name, nics)]


def _mappings(agent):
    options = agent['configurations']
    bridges = {k: [v] for k, v in options.get('bridge_mappings', {}).items()}
    return options.get('device_mappings', bridges)


def learn_drivers(cloud):
    """Sync one host for real, to see which traits the drivers give."""
    cloud.add_hypervisor('model')
    found = {}
    for state in host('model'):
        cloud.report(state)
        kind = state['agent_type']
        traits = frozenset(cloud.read(f'model:{kind}', 'traits'))
        found[kind] = drivers.Driver(
            kind,
            uuid.UUID(_NAMESPACES[kind]),
            traits,
            'rp_tunnelled',
            _mappings,
        )
    return found


def populate(cloud, hosts):
    known = learn_drivers(cloud)
    cloud.reset({'rp_sync': bench.DEFAULTS})
    now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
    agent_rows, sync_rows, providers, row_ids = [], [], [], {}

    def add_provider(provider, name, parent, root):
        row_ids[provider] = len(row_ids) + 1
        providers.append(
            (
                row_ids[provider],
                provider,
                name,
                row_ids.get(parent),
                row_ids[root],
                now,
            )
        )

    for name in fleet.names(hosts):
        root = str(uuid.uuid4())
        add_provider(root, name, None, root)
        for state in host(name):
            beat = heartbeat.of(known, state)
            branch = memory.Branch(root, name)
            for wanted in tree.build(
                report.parse(beat), name, root, ()
            ).providers:
                add_provider(wanted.uuid, wanted.name, wanted.parent, root)
                branch.records[wanted.uuid] = memory.Record(
                    wanted.position.device,
                    wanted.name,
                    wanted.parent,
                    2,
                    wanted.digest,
                    True,
                    bool(wanted.inventories),
                    None,
                )
            agent_id = str(uuid.uuid4())
            agent_rows.append(
                {
                    **state,
                    **dict.fromkeys(
                        ('created_at', 'started_at', 'heartbeat_timestamp'),
                        now,
                    ),
                    'id': agent_id,
                    'configurations': json.dumps(state['configurations']),
                    'resources_synced': True,
                }
            )
            sync_rows.append(
                {
                    'agent_id': agent_id,
                    'report_digest': beat.digest,
                    'memory': memory.dump({name: branch}),
                }
            )
    with cloud.plane.neutron_db.begin() as connection:
        connection.execute(sa.insert(models.agents), agent_rows)
        connection.execute(sa.insert(models.syncs), sync_rows)
    with cloud.plane.placement_db.begin() as connection:
        connection.exec_driver_sql(
            'INSERT INTO resource_providers (id, uuid, name, '
            'parent_provider_id, root_provider_id, created_at, generation) '
            'VALUES (%s, %s, %s, %s, %s, %s, %s)',
            [(*row, 2) for row in providers],
        )
    print(f'{len(agent_rows)} agents, {len(providers)} providers')


def timed(service, path):
    start = time.monotonic()
    reply = service.request('GET', path)
    reply.raise_for_status()
    return time.monotonic() - start, len(reply.content)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--hosts', type=int, default=5000)
    args = parser.parse_args()
    with planes.running(full.Full) as cloud:
        cloud.reset({'rp_sync': bench.DEFAULTS})
        populate(cloud, args.hosts)
        resident = cloud.plane.memory('neutron-periodic', 'VmRSS')
        fetches, audits = [], []
        for _ in range(3):
            seconds, size = timed(cloud.placement, '/resource_providers')
            fetches.append(seconds)
            counts = bench.audit(cloud)
            assert counts['requests'] == 1, 'the audit was not a quiet one'
            audits.append(
                float(re.findall(r'audit is done in (\S+) s', cloud.log())[-1])
            )
        added = cloud.plane.memory('neutron-periodic', 'VmHWM') - resident
        pages = [
            [
                timed(cloud.neutron, f'{path}?limit=100')[0]
                for path in (SYNCS, '/v2.0/agents')
            ]
            for _ in range(15)
        ]
    ours, neutrons = (
        1000 * statistics.median(each) for each in zip(*pages, strict=True)
    )
    print(f'a quiet audit: {counts["SQL"]} SQL statements, 1 request')
    for what, value, other, base, unit in (
        (
            'audit',
            statistics.median(audits),
            'fetching the listing',
            statistics.median(fetches),
            's',
        ),
        ('memory added', added / 1e6, 'the listing', size / 1e6, 'MB'),
        ('100 syncs', ours, '100 agents', neutrons, 'ms'),
    ):
        print(
            f'{what}: {value:.1f} {unit}; {other}: {base:.1f} {unit}; '
            f'ratio {value / base:.2f}'
        )


if __name__ == '__main__':
    main()
