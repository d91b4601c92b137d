"""The sandbox's plane, with what the tests need of either form."""

import sqlalchemy as sa

from neutron_rp_sync.sandbox import plane
from tests.harness.proxy import Proxy


class Embedded(plane.EmbeddedPlane):
    form = 'embedded'
    # A kept connection would miss another process' ALTER TABLE.
    pool_class = sa.NullPool

    def __init__(self, folder):
        super().__init__(folder)
        self.proxy = Proxy(self.placement.port)
        self.neutron_db, self.placement_db = (
            sa.create_engine(
                f'sqlite:///{folder}/{name}.db?timeout=60',
                poolclass=self.pool_class,
            )
            for name in ('neutron', 'placement')
        )

    def start_backends(self):
        self.proxy.start()
        self.start_placement()
        self.processes.wait_until('placement', self.placement.answers)

    def start_neutron(self, overrides):
        placement = {
            'endpoint': self.proxy.url,
            **overrides.get('placement', {}),
        }
        super().start_neutron({**overrides, 'placement': placement})

    def kill_neutron(self):
        self.processes.kill('neutron')

    def neutron_logs(self):
        return [self.processes.log('neutron')]

    def stop(self):
        super().stop()
        self.proxy.stop()
