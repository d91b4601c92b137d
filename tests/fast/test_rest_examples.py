"""The manual's REST examples are what a real server answers."""

import json
import os
import pathlib
import re

from tests.harness.cloud import BR_A, PROVIDERS, SYNCS, cmp1
from tests.harness.proxy import Gate

EXAMPLES = pathlib.Path(__file__).parents[2] / 'doc/source/examples/rest'
AGENT = '5e1f0c2a-7b3d-4e96-8a41-0d9c6b2f7e15'
SERVER = 'c0a8d4f6-2e19-4b73-9f05-6a1e8d3b7c42'
ROOT = '91d7e3b0-64ac-4f28-b5c9-3e0a7f1d8b66'


def test_the_examples_are_true(cloud):
    root = cloud.add_hypervisor('cmp1')
    agent = cloud.report(cmp1(b=None))['id']
    server = cloud.allocate(BR_A, 2_500_000)
    bridge = cloud.provider(BR_A)['uuid']
    answered = {}

    def record(name, method, path):
        reply = cloud.neutron.request(
            method, path, json={} if method == 'PUT' else None
        )
        body = {
            k: v for k, v in reply.json().items() if not k.endswith('_links')
        }
        text = f'{method} {path}\n\n{reply.status_code}\n'
        text += json.dumps(body, indent=2) + '\n'
        for real, fixed in ((agent, AGENT), (server, SERVER), (root, ROOT)):
            text = text.replace(real, fixed)
        # Which vnic types the driver has depends on the release.
        text = re.sub(r' *"CUSTOM_VNIC_TYPE_(?!NORMAL)\w+",?\n', '', text)
        text = re.sub(r',(\n *\])', r'\1', text)
        answered[name] = re.sub(
            r'[\d-]{10}T[\d:]{8}Z', '2026-12-01T09:30:00Z', text
        )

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
    with cloud.proxy.injecting(Gate()):
        record('resync', 'PUT', f'{SYNCS}/{agent}/resync')
    # The periodic worker may claim the request before the reply is made.
    answered['resync'] = answered['resync'].replace('"syncing"', '"pending"')

    if os.environ.get('REWRITE_EXAMPLES'):
        for name, text in answered.items():
            (EXAMPLES / f'{name}.txt').write_text(text)
    assert answered == {
        path.stem: path.read_text() for path in EXAMPLES.iterdir()
    }
