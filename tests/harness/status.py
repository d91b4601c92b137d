"""Read the health of the cloud."""

STATUS = '/v2.0/agent-resource-status-reports/cloud'
METRICS = '/v2.0/agent-resource-metrics'


def read(cloud):
    return cloud.neutron.call('GET', STATUS)['agent_resource_status_report']


def level(cloud):
    return read(cloud)['level']


def problems(cloud):
    return {each['code']: each['level'] for each in read(cloud)['problems']}
