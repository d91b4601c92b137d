"""The manual's REST examples are what a real server answers."""

import json
import os
import pathlib
import re

import pytest

from tests.harness.cloud import BR_A, EGRESS, PROVIDERS, SYNCS, cmp1
from tests.harness.tenant import Tenant

EXAMPLES = pathlib.Path(__file__).parents[2] / 'doc/source/examples/rest'
AGENT = '5e1f0c2a-7b3d-4e96-8a41-0d9c6b2f7e15'
SERVER = 'c0a8d4f6-2e19-4b73-9f05-6a1e8d3b7c42'
ROOT = '91d7e3b0-64ac-4f28-b5c9-3e0a7f1d8b66'
PORT = '2b6f9c81-05de-4a37-8c12-f4e7a9d0b358'
REQUEST = 'req-7a3c5e90-1f48-4d6b-a2c7-98b0e6d41f23'


@pytest.mark.neutron({'rp_sync': {'audit_interval': 300}})
def test_the_examples_are_true(stepped_cloud):
    cloud, tenant = stepped_cloud, Tenant(stepped_cloud)
    port = tenant.port(egress=5_000_000)
    root = cloud.add_hypervisor('cmp1')
    agent = cloud.report(cmp1(b=None))['id']
    server = cloud.allocate(BR_A, 2_500_000)
    bridge = cloud.provider(BR_A)['uuid']
    answered = {}

    def record(name, method, path, sent=None):
        reply = cloud.neutron.request(
            method, path, json=sent, headers={'X-User-Id': 'an-operator'}
        )
        body = {
            k: v for k, v in reply.json().items() if not k.endswith('_links')
        }
        text = f'{method} {path}\n'
        text += json.dumps(sent, indent=2) + '\n' if sent else ''
        text += f'\n{reply.status_code}\n'
        text += json.dumps(body, indent=2) + '\n'
        for real, fixed in (
            (agent, AGENT),
            (server, SERVER),
            (root, ROOT),
            (port, PORT),
        ):
            text = text.replace(real, fixed)
        # Which vnic types the driver has depends on the release.
        text = re.sub(r' *"CUSTOM_VNIC_TYPE_(?!NORMAL)\w+",?\n', '', text)
        text = re.sub(r' *"(direct|smart-nic|vdpa)",?\n', '', text)
        text = re.sub(r'req-[0-9a-f-]{36}', REQUEST, text)
        text = re.sub(r',(\n *\])', r'\1', text)
        answered[name] = re.sub(
            r'[\d-]{10}T[\d:]{8}Z', '2026-12-01T09:30:00Z', text
        )

    cloud.audit()
    cloud.clock.advance(12.5)
    base = '/v2.0/agent-resource'
    record('show-status', 'GET', f'{base}-status-reports/cloud')
    record(
        'list-metrics',
        'GET',
        f'{base}-metrics?id=neutron_rp_sync_largest_free',
    )
    record(
        'list-capacities', 'GET', f'{base}-capacities?resource_class={EGRESS}'
    )
    record('show-fit', 'GET', f'{base}-fits/{port}')
    record('list-syncs', 'GET', f'{SYNCS}?host=cmp1&fields=id&fields=state')
    record('show-sync', 'GET', f'{SYNCS}/{agent}')
    record(
        'list-providers',
        'GET',
        f'{PROVIDERS}?orphaned=false&sort_key=name&sort_dir=asc&fields=name',
    )
    record('show-provider', 'GET', f'{PROVIDERS}/{bridge}')
    record('delete-provider', 'DELETE', f'{PROVIDERS}/{bridge}')
    cloud.write(
        BR_A, 'traits', [t for t in cloud.read(BR_A, 'traits') if 'VNIC' in t]
    )
    record('plan', 'GET', f'{SYNCS}/{agent}/plan')
    record('resync', 'PUT', f'{SYNCS}/{agent}/resync', {})
    drain = {'disabled': True, 'disabled_reason': 'CRC errors'}
    record(
        'update-provider',
        'PUT',
        f'{PROVIDERS}/{bridge}',
        {'agent_resource_provider': drain},
    )
    cloud.settle()
    record('show-fit-nowhere', 'GET', f'{base}-fits/{port}')
    record('list-events', 'GET', f'{base}-events?host=cmp1&action=disable')
    tenant.bind(tenant.port(egress=2_500_000), server, 'cmp1', bridge)
    record('list-usages', 'GET', f'{base}-usages?physnet=physnet0')
    tenant.clean_up()

    if os.environ.get('REWRITE_EXAMPLES'):
        for name, text in answered.items():
            (EXAMPLES / f'{name}.txt').write_text(text)
    assert answered == {
        path.stem: path.read_text() for path in EXAMPLES.iterdir()
    }
