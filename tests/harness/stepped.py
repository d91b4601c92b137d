"""The fast form: the real Neutron and Placement, in the test's own process.

Nothing happens there by itself. A worker runs when the test settles, or
waits at a gate; a periodic task when it ticks; and time passes when it says.
"""

import contextlib
import gc
import json
import logging
import sqlite3
import sys
import threading
import time

import futurist
import jsonschema
import pytest
import sqlalchemy as sa
from neutron import worker
from neutron_lib import context
from neutron_lib.callbacks import registry
from neutron_lib.db import api as db_api
from neutron_lib.plugins import constants, directory
from oslo_config import cfg
from placement import context as placement_context

from neutron_rp_sync.sandbox import serve
from tests.harness import cloud, inline_client, logs, planes, workers
from tests.harness.clock import Clock
from tests.harness.embedded import Embedded
from tests.harness.proxy import Gate

# The product's default. No test here waits for it.
LEASE_TIME = 60
_PLUGINS = {'DEFAULT': {'service_plugins': 'qos,rp_sync,router,trunk'}}
# The methods of Neutron's plugins that ours replaces.
_WRAPPED = (
    'get_ports',
    'update_port',
    'update_network',
    'create_policy_rule',
    'update_policy_rule',
    'delete_policy_rule',
    'reject_rule_update_for_bound_port',
)


class _KeptConnections(sa.QueuePool):
    """To open one, SQLite parses Neutron's schema: half of a test's time."""

    def __init__(self, creator, pool_size=20, max_overflow=-1, **options):
        super().__init__(creator, pool_size, max_overflow, **options)


class Stepped(Embedded):
    form = 'stepped'
    pool_class = _KeptConnections

    def __init__(self, folder):
        super().__init__(folder)
        self.clock = Clock()
        self.workers = workers.Workers()
        self.periodic_tasks = []
        self._servers = []
        self._subscriptions = []
        self._removed = []
        self._listeners = []
        self._options = []
        self._shell_is_running = False
        self._log = logging.FileHandler(self.processes.log('neutron'))

    def start_backends(self):
        self.proxy.start()
        sys.path.append(str(self.folder))
        # Each of the two sets up the process' logging for itself.
        root = logging.getLogger()
        handlers, hook = root.handlers[:], sys.excepthook
        with pytest.MonkeyPatch.context() as patch:
            # oslo.db has no option for the pool of an SQLite file.
            patch.setattr(sa.pool, 'NullPool', self.pool_class)
            self.start_placement()
            with self._recording_the_plugin():
                super().start_neutron(
                    cloud.merged(SteppedCloud.defaults, _PLUGINS)
                )
        root.handlers[:], sys.excepthook = [*handlers, self._log], hook
        self._log.setLevel(logging.INFO)
        self._log.setFormatter(
            logging.Formatter('%(levelname)s %(name)s [-] %(message)s')
        )
        logging.getLogger('placement').setLevel(logging.ERROR)
        # Neutron calls these on every SQL session's context in its process.
        for verb in ('get', 'clear'):
            setattr(
                placement_context.RequestContext,
                f'{verb}_transaction_constraint',
                lambda self: None,
            )
        # Its thread would call Placement and Nova during a later test.
        segments = sys.modules['neutron.services.segments.plugin']
        segments.NovaSegmentNotifier._send_notifications = lambda *args: None
        # It renders each changed port once more, for agents that are not here.
        ovo_rpc = sys.modules['neutron.plugins.ml2.ovo_rpc']
        ovo_rpc._ObjectChangeHandler.dispatch_event = lambda *args: None
        self.engine = db_api.get_context_manager().writer.get_engine()
        # Neutron has more kinds of statement than the 500 that are kept.
        self.engine._compiled_cache.capacity = 10_000
        self.clock.take_over_database(self.engine)
        sa.event.listen(self.engine, 'engine_connect', workers.end_if_killed)
        # Or the collector would walk all of Neutron, again and again.
        gc.freeze()

    def _serve(self, name, path, service):
        if name == 'placement':
            application = serve.load_placement(str(path))
        else:
            application = self._with_workers(serve.load_neutron(str(path)))
        self._servers.append(serve.listen(service.port, application))
        threading.Thread(
            target=self._servers[-1].serve_forever, args=(0.02,), daemon=True
        ).start()

    def _with_workers(self, api):
        def application(environ, start):
            # A command that waits for a sync must see it advance.
            if self._shell_is_running and environ['REQUEST_METHOD'] == 'GET':
                self.workers.run()
            # As Keystone's middleware would. Otherwise all are admins.
            if 'HTTP_X_PROJECT_ID' in environ:
                caller = context.Context.from_environ(environ)
                environ['neutron.context'] = caller
            return api(environ, start)

        return application

    @contextlib.contextmanager
    def _recording_the_plugin(self):
        """Note what the plugin hooks into Neutron, for a kill to undo it."""
        subscribe, periodic = registry.subscribe, worker.PeriodicWorker
        listen, unsubscribe = db_api.sqla_listen, registry.unsubscribe

        def note_removal(*args):
            self._removed.append(args)
            unsubscribe(*args)

        def note_subscription(callback, resource, event, *args, **options):
            if callback.__module__.startswith('neutron_rp_sync'):
                self._subscriptions.append((callback, resource, event))
            subscribe(callback, resource, event, *args, **options)

        def note_listener(*args):
            if args[-1].__module__.startswith('neutron_rp_sync'):
                self._listeners.append(args)
            listen(*args)

        def note_task(task, *args, **options):
            if task.__module__.startswith('neutron_rp_sync'):
                self.periodic_tasks.append(task)
            return periodic(task, *args, **options)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(registry, 'subscribe', note_subscription)
            patch.setattr(registry, 'unsubscribe', note_removal)
            patch.setattr(worker, 'PeriodicWorker', note_task)
            patch.setattr(db_api, 'sqla_listen', note_listener)
            yield

    @contextlib.contextmanager
    def stepping(self):
        """Hand the clock and the workers to the test."""
        with pytest.MonkeyPatch.context() as patch:
            self.clock.take_over_server(patch)
            patch.setattr(
                futurist, 'ThreadPoolExecutor', self.workers.executor
            )
            # Placement checks its own schemas anew for each request.
            patch.setattr(
                jsonschema.validators.validator_for({}),
                'check_schema',
                lambda schema: None,
            )
            patch.setattr(Gate, 'run_workers', self.workers.run)
            try:
                yield
            finally:
                self.kill_neutron()
                self.workers.join()

    def start_neutron(self, overrides):
        """Start the plugin anew. ML2 and its drivers stay as they are."""
        for group, options in overrides.items():
            group = None if group == 'DEFAULT' else group
            for name, value in options.items():
                cfg.CONF.set_override(name, value, group)
                self._options.append((name, group))
        with self._recording_the_plugin():
            # The same object, since Neutron's API holds on to it.
            directory.get_plugin(constants.PLACEMENT_REPORT).__init__()

    def kill_neutron(self):
        self.workers.kill()
        self.periodic_tasks.clear()
        while self._listeners:
            db_api.sqla_remove(*self._listeners.pop())
        while self._subscriptions:
            registry.unsubscribe(*self._subscriptions.pop())
        while self._removed:
            registry.subscribe(*self._removed.pop())
        for plugin in map(
            directory.get_plugin, (constants.CORE, constants.QOS)
        ):
            for name in _WRAPPED:
                vars(plugin).pop(name, None)
        ml2 = directory.get_plugin().mechanism_manager
        for driver in ml2.ordered_mech_drivers:
            vars(driver.obj).pop('responsible_for_ports_allocation', None)
        qos = directory.get_plugin(constants.QOS).driver_manager._drivers
        qos[:] = [driver for driver in qos if driver.name != 'rp_sync']
        while self._options:
            cfg.CONF.clear_override(*self._options.pop())

    def heartbeat(self, state):
        self.clock.advance(0.002)  # So that agents start one after another.
        directory.get_plugin().create_or_update_agent(
            context.get_admin_context(), json.loads(json.dumps(state))
        )

    def openstack(self, *arguments, **variables):
        self._shell_is_running = True
        try:
            return inline_client.run(
                arguments, self.client_environment() | variables
            )
        finally:
            self._shell_is_running = False

    def stop(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()
        logging.getLogger().removeHandler(self._log)
        self._log.close()
        super().stop()


class SteppedCloud(cloud.Cloud):
    defaults = cloud.merged(
        cloud.DEFAULTS,
        {'rp_sync': {'lease_time': LEASE_TIME, 'request_timeout': 30}},
    )

    def __init__(self, plane):
        super().__init__(plane)
        self.clock = plane.clock
        self.workers = plane.workers

    def reset(self, overrides=None):
        self.proxy.fault = None
        self.kill()
        self.workers.join()
        self.clock.now = time.time()
        self.wipe()
        self.restart(overrides)

    def save(self, database):
        """Return a function that restores 'neutron' or 'placement' to now."""
        path = self.plane.folder / f'{database}.db'
        copy = sqlite3.connect(':memory:')

        def restore():
            with contextlib.closing(sqlite3.connect(path)) as live:
                copy.backup(live)

        with contextlib.closing(sqlite3.connect(path)) as live:
            live.backup(copy)
        return restore

    @contextlib.contextmanager
    def watching_sql(self, notice=lambda statement: None):
        """Yield a list that fills with Neutron's statements."""

        def listener(connection, cursor, statement, *rest):
            statements.append(statement)
            notice(statement)

        statements, event = [], (self.plane.engine, 'before_cursor_execute')
        sa.event.listen(*event, listener)
        try:
            yield statements
        finally:
            sa.event.remove(*event, listener)

    def now(self):
        return self.clock.now

    def settle(self, seconds=None):
        """Run the workers until none has work; then nothing may be owed."""
        self.work()
        assert not self.owed(), 'a sync is owed, and no worker was woken'

    def until(self, probe):
        self.workers.run(until=probe)
        assert probe()

    def work(self):
        """Run the workers until none has work."""
        self.workers.run()
        while self.workers.queued or self.workers.alive:
            self.workers.run()
            self.workers.join()

    def tick(self, seconds=0):
        """Let time pass, and run each periodic task once."""
        self.clock.advance(seconds)
        for task in self.plane.periodic_tasks:
            self.workers.start(task)

    def audit(self, settle=True, seconds=None, fails=False):
        """:param settle: if false, a gate may hold it; nothing is checked."""
        log = logs.Tail(self.plane)
        self.make_audit_due()
        self.tick()
        if settle:
            self.settle()
            self.check_audit(log.read(), fails)


def running():
    return planes.running(Stepped, SteppedCloud)
