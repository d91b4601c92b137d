"""``sync metrics``, and the manual's alert rules, judged by promtool."""

import pathlib
import re
import subprocess

import pytest
from prometheus_client import parser

from neutron_rp_sync.health import metrics
from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import BR_A, EGRESS, TEN_G, amend
from tests.harness.shell import Shell
from tests.harness.status import METRICS

RULES = pathlib.Path(__file__).parents[2] / 'doc/source/examples/alerts.yaml'

pytestmark = pytest.mark.needs('promtool')


def promtool(*words, text=None):
    done = subprocess.run(
        ['promtool', *words], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def samples(text, name, label, **labels):
    return {
        sample.labels[label]: sample.value
        for family in parser.text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f'neutron_rp_sync_{name}'
        and labels.items() <= sample.labels.items()
    }


def test_metrics_come_while_placement_is_down(cloud, synced):
    odd = ['a"b', 'c\\d\\', '物理網1', 'e\nf}']
    bridges = {f'br{n}': n + 1 for n in range(len(odd))}
    cloud.add_hypervisor('cmp2')
    cloud.report(
        amend(
            agents.ovs('cmp2', bridges),
            bridge_mappings=dict(zip(odd, bridges, strict=True)),
        )
    )
    cloud.report(agents.ovs('cmp3', {'br-a': 5}))
    cloud.allocate(BR_A, 1000)
    cloud.audit()
    with cloud.proxy.recording() as requests, cloud.proxy.refusing():
        text = Shell(cloud)('sync metrics').stdout
    assert requests == []
    promtool('check', 'metrics', text=text)

    assert samples(text, 'free', 'physnet', resource_class=EGRESS) == {
        'physnet0': TEN_G - 1000,
        'physnet1': TEN_G,
        'a"b': 1,
        'c\\d\\': 2,
        '物理網1': 3,
        r'e\nf}': 4,
    }
    assert samples(text, 'agents', 'state')['synced'] == 2
    assert samples(text, 'agent_errors', 'code')['hypervisor_not_found'] == 1
    assert samples(text, 'agent_errors', 'code')['invalid_report'] == 0
    assert samples(text, 'problems', 'code', level='critical') == {
        'hypervisor_not_found': 1
    }
    assert not re.search(r'cmp\d|[0-9a-f]{8}-', text)
    for name in re.findall(r'neutron_rp_sync_\w+', RULES.read_text()):
        assert re.search(rf'^{name}\b', text, re.MULTILINE), name
    for gauge in cloud.neutron.call('GET', METRICS)['agent_resource_metrics']:
        in_manual, _ = metrics.GAUGES[gauge['id'].removeprefix(metrics.PREFIX)]
        assert all({*s['labels']} == {*in_manual} for s in gauge['samples'])


def test_metrics_before_any_agent_or_audit(stepped_cloud):
    text = Shell(stepped_cloud)('sync metrics').stdout
    promtool('check', 'metrics', text=text)
    assert '\nneutron_rp_sync_level 2\n' in text


def test_the_alert_rules():
    promtool('check', 'rules', RULES)
