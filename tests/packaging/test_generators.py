"""OpenStack's own tools know our options and rules."""

import pathlib

from neutron_rp_sync import policies
from neutron_rp_sync.sandbox.processes import script
from tests.harness.backends import SERVER_ENV, run

NAMESPACE = '--namespace', 'neutron-rp-sync'
EXAMPLE = pathlib.Path(__file__).parents[2] / 'doc/source/examples/policy.yaml'


def test_the_sample_configuration():
    sample = run(script('oslo-config-generator'), *NAMESPACE).splitlines()
    assert {
        '[rp_sync]',
        '#workers = 4',
        '#request_timeout = 30',
        '#lease_time = 60',
        '#audit_interval = 300',
        '#history_days = 30',
    } <= set(sample)


def test_neutrons_validator_takes_the_sample_policy_and_the_example(tmp_path):
    sample = run(script('oslopolicy-sample-generator'), *NAMESPACE)
    rules = [line[1:] for line in sample.splitlines() if line.startswith('#"')]
    assert len(rules) == len(policies.list_rules())
    policy, conf = tmp_path / 'policy.yaml', tmp_path / 'neutron.conf'
    conf.write_text(f'[oslo_policy]\npolicy_file = {policy}\n')
    for text in ('\n'.join(rules), EXAMPLE.read_text()):
        policy.write_text(text)
        said = run(
            script('oslopolicy-validator'),
            '--config-file',
            conf,
            '--namespace',
            'neutron',
            env=SERVER_ENV,
        )
        assert 'Unknown rule' not in said
