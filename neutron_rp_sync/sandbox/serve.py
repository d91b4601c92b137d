"""The two server processes: ``python -m ...serve SERVICE CONFIG PORT``."""

import gc
import json
import os
import socketserver
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref import simple_server

from neutron_rp_sync.sandbox.processes import LOOPBACK

HEARTBEAT_PATH = '/sandbox/heartbeat'

Application = Callable[[dict[str, Any], Any], Iterable[bytes]]


class _Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True
    request_queue_size = 128


class _QuietHandler(simple_server.WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def load_placement(config_file: str) -> Application:
    os.environ['OS_PLACEMENT_CONFIG_DIR'] = os.path.dirname(config_file)
    from placement import wsgi

    application = wsgi.init_application()
    lock = threading.Lock()

    def one_at_a_time(environ: dict[str, Any], start: Any) -> list[bytes]:
        # Without Keystone, Placement would give us the admin role alone.
        environ.setdefault('HTTP_X_ROLES', 'admin,service')
        with lock:  # SQLite takes one writer.
            return list(application(environ, start))

    return one_at_a_time


def load_neutron(config_file: str) -> Application:
    from oslo_utils import netutils

    # Neutron finds its default my_ip by connecting to an outside address.
    netutils.get_my_ipv4 = lambda: LOOPBACK
    netutils.get_my_ipv6 = lambda: '::1'
    from neutron.common import config
    from neutron.db.migration.models import head

    from neutron_rp_sync.db import engine, models  # noqa: F401

    config.register_common_config_options()
    config.init(['--config-file', config_file])
    config.setup_logging()
    _lock_sqlite_early(engine.get())
    head.get_metadata().create_all(engine.get())
    api: Application = config.load_paste_app('neutron')
    return api


def _whole_neutron(config_file: str) -> Application:
    """Run the API, the RPC listeners and our periodic workers together."""
    from neutron_lib.plugins import constants, directory

    api = load_neutron(config_file)
    directory.get_plugin().start_rpc_state_reports_listener()
    if plugin := directory.get_plugin(constants.PLACEMENT_REPORT):
        groups = plugin.get_workers()  # The in-tree plugin has none.
        for worker in (each for group in groups for each in group.members):
            threading.Thread(target=_run, args=[worker], daemon=True).start()
    return _with_heartbeats(api)


def _run(worker: Any) -> None:
    worker.start()
    # Before Neutron 28 the worker's loop is a green thread, which runs only
    # while this thread waits.
    worker.wait()


def _lock_sqlite_early(engine: Any) -> None:
    """Make each SQLite transaction take the write lock as it begins.

    Otherwise a transaction that reads and then writes can fail at once with
    "database is locked", instead of waiting for the other writer.
    """
    import sqlalchemy

    threads: dict[object, int] = {}

    def check_out(connection: Any, record: Any, proxy: Any) -> None:
        threads[record] = threading.get_ident()

    def check_in(connection: Any, record: Any) -> None:
        threads.pop(record, None)

    def immediate(
        connection: Any, cursor: Any, sql: str, parameters: Any, *rest: Any
    ) -> tuple[str, Any]:
        # The QoS plugin reads on a second connection while its first is in a
        # transaction. Locking there would deadlock the thread with itself.
        held = list(threads.values()).count(threading.get_ident())
        early = sql == 'BEGIN' and held <= 1
        return 'BEGIN IMMEDIATE' if early else sql, parameters

    sqlalchemy.event.listen(engine, 'checkout', check_out)
    sqlalchemy.event.listen(engine, 'checkin', check_in)
    sqlalchemy.event.listen(
        engine, 'before_cursor_execute', immediate, retval=True
    )


def _with_heartbeats(api: Application) -> Application:
    """Wrap the API so that a POST to HEARTBEAT_PATH calls ``report_state``.

    The RPC transport is in-process, so simulated agents cannot use it
    directly.
    """
    from neutron.agent import rpc
    from neutron.conf.agent import common as agent_config
    from neutron_lib import context
    from neutron_lib.agent import topics
    from oslo_config import cfg

    agent_config.register_agent_state_opts_helper(cfg.CONF)
    reporter = rpc.PluginReportStateAPI(topics.REPORTS)

    def application(environ: dict[str, Any], start: Any) -> Iterable[bytes]:
        if environ['PATH_INFO'] != HEARTBEAT_PATH:
            return api(environ, start)
        body = environ['wsgi.input'].read(int(environ['CONTENT_LENGTH']))
        status = reporter.report_state(
            context.get_admin_context_without_session(),
            json.loads(body),
            use_call=True,
        )
        start('200 OK', [('Content-Type', 'application/json')])
        return [json.dumps(status).encode()]

    return application


def _exit_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def listen(port: int, application: Application) -> socketserver.BaseServer:
    return simple_server.make_server(
        LOOPBACK, port, application, _Server, _QuietHandler
    )


def main() -> None:
    service, config_file, port = sys.argv[1:]
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    load = {'neutron': _whole_neutron, 'placement': load_placement}[service]
    gc.disable()  # Garbage collection would take a third of the startup time.
    application = load(config_file)
    gc.freeze()
    gc.enable()
    listen(int(port), application).serve_forever()


if __name__ == '__main__':
    main()
