"""Let agents die, and switch them off."""

from neutron_rp_sync.closing.brakes import INTERVAL


def kill(cloud, state):
    """Make its last heartbeat an old one."""
    cloud.sql(
        "UPDATE agents SET heartbeat_timestamp = '2000-01-01 00:00:00' "
        'WHERE host = :host AND agent_type = :agent_type',
        host=state['host'],
        agent_type=state['agent_type'],
    )


def set_enabled(cloud, state, enabled):
    path = f'/v2.0/agents/{cloud.agent(state)["id"]}'
    cloud.neutron.call(
        'PUT', path, json={'agent': {'admin_state_up': enabled}}
    )


def run_pass(stepped_cloud):
    stepped_cloud.tick(INTERVAL + 1)
    stepped_cloud.settle()
