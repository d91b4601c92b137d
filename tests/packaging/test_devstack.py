"""The DevStack plugin, with a stand-in for DevStack's own functions."""

import configparser
import importlib.metadata
import pathlib
import re

import pytest

from neutron_rp_sync.sandbox.processes import script
from tests.harness.backends import run

PROJECT = pathlib.Path(__file__).parents[2]
PLUGIN = PROJECT / 'devstack'
STACK = PROJECT / 'tests/data/stack.sh'
IN_TREE = 'neutron.services.placement_report.plugin.PlacementReportPlugin'


@pytest.fixture
def stack(tmp_path):
    def run_phases(services, plugins=''):
        path = tmp_path / 'neutron.conf'
        variables = {
            'ENABLED_SERVICES': services,
            'Q_SERVICE_PLUGIN_CLASSES': plugins,
            'NEUTRON_CONF': str(path),
        }
        calls = run('bash', STACK, PLUGIN, env=variables).splitlines()
        written = configparser.ConfigParser()
        written.read(path)
        return calls, written['DEFAULT']['service_plugins']

    return run_phases


@pytest.mark.parametrize(
    ('services', 'before', 'after'),
    [
        ('q-svc', '', 'rp_sync'),
        ('neutron-api,q-qos', 'ovn-router', 'ovn-router,qos,rp_sync'),
        ('q-svc,q-qos,q-placement', 'router', 'router,qos,rp_sync'),
        ('q-svc', f'router, {IN_TREE}, trunk', 'router,trunk,rp_sync'),
        ('q-svc', 'rp_sync, placement,my_placement', 'rp_sync,my_placement'),
    ],
)
def test_a_server_gets_the_plugin_in_place_of_the_in_tree_one(
    stack, services, before, after
):
    calls, plugins = stack(services, before)
    assert calls == ['define neutron-rp-sync', f'install {PROJECT}[server]']
    assert plugins == after


def test_a_compute_node_is_left_alone(stack):
    assert stack('n-cpu,q-agt', 'router') == (
        ['define neutron-rp-sync'],
        'router',
    )


def test_the_manuals_local_conf_names_what_is_installed(stack):
    manual = (PROJECT / 'doc/source/deploy.rst').read_text()
    name = re.search(r'enable_plugin (\S+)', manual)[1]
    services = re.search(r'enable_service (.*)', manual)[1].split()
    calls, plugins = stack(','.join(['q-svc', *services]))
    assert (calls[0], plugins) == (f'define {name}', 'qos,rp_sync')
    installed = importlib.metadata.distribution(name)
    assert 'server' in installed.metadata.get_all('Provides-Extra')
    assert installed.entry_points.select(
        group='neutron.service_plugins', name='rp_sync'
    )


@pytest.mark.needs('shellcheck')
def test_bashate_and_shellcheck_find_nothing():
    files = PLUGIN / 'plugin.sh', PLUGIN / 'settings'
    # DevStack's own settings: any line length, and two warnings as errors.
    assert run(script('bashate'), '-iE006', '-eE005,E042', *files) == ''
    assert run('shellcheck', *files) == ''
