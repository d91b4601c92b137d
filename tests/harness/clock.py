"""A clock that stands still until a test moves it."""

import datetime
import itertools
import sys
import time
import types

import sqlalchemy as sa
import tenacity
from oslo_db import api as oslo_db_api
from oslo_utils import timeutils

# These run beside the server or wait on sockets, and keep the real time.
_NOT_THE_SERVER = (
    'neutron_rp_sync.osc',
    'neutron_rp_sync.sandbox',
    'neutron_rp_sync.session',
)


class Clock:
    def __init__(self):
        self.now = time.time()

    def advance(self, seconds):
        self.now += seconds

    def utcnow(self, with_timezone=False):
        now = datetime.datetime.fromtimestamp(self.now, datetime.timezone.utc)
        return now if with_timezone else now.replace(tzinfo=None)

    # Neutron's models hold on to the real function, which in an older
    # oslo.utils looks this up on its replacement.
    utcnow.override_time = None

    def take_over_database(self, engine):
        def set_clock(connection, *rest):
            connection.create_function(
                'julianday', 1, lambda now: self.now / 86400 + 2440587.5
            )

        sa.event.listen(engine, 'checkout', set_clock)

    def take_over_server(self, patch):
        """Replace what Neutron, the plugin and its retries read and await."""
        patch.setattr(timeutils, 'utcnow', self.utcnow)
        # No two readings are equal, as on a real clock.
        readings = itertools.count()
        stepped = types.SimpleNamespace(
            monotonic=lambda: self.now + next(readings) * 1e-6,
            time=lambda: self.now,
            sleep=lambda seconds: None,
        )
        patch.setattr(tenacity.nap, 'time', stepped)
        patch.setattr(oslo_db_api, 'time', stepped)
        for name, module in list(sys.modules.items()):
            if (
                name.startswith('neutron_rp_sync.')
                and not name.startswith(_NOT_THE_SERVER)
                and getattr(module, 'time', None) is time
            ):
                patch.setattr(module, 'time', stepped)
