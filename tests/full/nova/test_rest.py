"""The examples of findings and repairs, and the neutronclient bindings."""

import json
import os
import pathlib
import re

import pytest
from keystoneauth1 import session, token_endpoint
from neutronclient.v2_0 import client

from tests.harness import allocations
from tests.harness.allocations import FINDINGS, REPAIRS
from tests.harness.cloud import EGRESS
from tests.harness.servers import bridge

EXAMPLES = (
    pathlib.Path(__file__).parents[3] / 'doc/source/examples/allocations'
)
KEY = 'agent_resource_allocation_repair'
SERVER = 'c0a8d4f6-2e19-4b73-9f05-6a1e8d3b7c42'
PORT = '7b52e9d0-13fa-4c68-a2d7-84c1f06e5b39'
FINDING = '2d94a7c1-58be-5f03-9c6a-e17b40d8f2a5'
SEEN = '5f1c9a07be42d8836ac0e9174bd2f365'


@pytest.mark.filterwarnings('ignore::DeprecationWarning')
def test_the_examples_are_true(cloud, servers, tenant):
    port = tenant.port(egress=4000)
    server = servers.boot(port)
    allocations.edit(cloud, server, bridge('cmp1'), {})
    token = cloud.neutron.http.headers['X-Auth-Token']
    auth = token_endpoint.Token(cloud.neutron.url, token)
    neutron = client.Client(session=session.Session(auth=auth))

    listed = neutron.list_agent_resource_allocations(host='cmp1')
    (finding,) = listed['agent_resource_allocations']
    assert neutron.show_agent_resource_allocation(finding['id']) == {
        'agent_resource_allocation': finding
    }
    look = {KEY: {'consumer_id': server}}
    first = neutron.create_agent_resource_allocation_repair(look)
    again = {KEY: {**look[KEY], 'seen': first[KEY]['seen']}}
    second = neutron.create_agent_resource_allocation_repair(again)
    assert servers.held(server) == {bridge('cmp1'): {EGRESS: 4000}}

    def show(request, body, reply):
        parts = [json.dumps(each, indent=2) for each in (body, reply) if each]
        text = '\n\n'.join([request, *parts]) + '\n'
        for real, fixed in (
            (server, SERVER),
            (port, PORT),
            (finding['id'], FINDING),
        ):
            text = text.replace(real, fixed)
        return re.sub(r'[0-9a-f]{32}', SEEN, text)

    answered = {
        'list': show(f'GET {FINDINGS}?host=cmp1', None, listed),
        'first-look': show(f'POST {REPAIRS}', look, first),
        'second-look': show(f'POST {REPAIRS}', again, second),
    }
    if os.environ.get('REWRITE_EXAMPLES'):
        for name, text in answered.items():
            (EXAMPLES / f'{name}.txt').write_text(text)
    assert answered == {
        path.stem: path.read_text() for path in EXAMPLES.iterdir()
    }
