"""MariaDB and RabbitMQ, run from a private folder on loopback ports."""

import contextlib
import gc
import os
import pathlib
import shutil
import socket
import subprocess

import sqlalchemy as sa

from neutron_rp_sync.sandbox import processes
from neutron_rp_sync.sandbox.processes import LOOPBACK

# Debian's /usr/sbin/rabbitmq-server is a wrapper that changes user.
_PATH = f'/usr/lib/rabbitmq/bin:{os.environ["PATH"]}:/usr/sbin'
# For the PYTHONPATH of whatever imports Neutron's or Nova's options.
STAY_ON_LOOPBACK = pathlib.Path(__file__).with_name('loopback')
SERVER_ENV = {'PYTHONPATH': str(STAY_ON_LOOPBACK)}
_GC_THRESHOLD = 100_000


def collect_garbage_rarely():
    """Save a third of each server's start. No benchmark may call this."""
    os.environ['GC_THRESHOLD'] = str(_GC_THRESHOLD)
    gc.set_threshold(_GC_THRESHOLD)


def program(name):
    return shutil.which(name, path=_PATH)


def run(*command, env=None):
    done = subprocess.run(
        [str(word) for word in command],
        env=processes.environment(**env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, (command, done.stdout, done.stderr[-3000:])
    return done.stdout


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class MariaDB:
    def __init__(self, running, name='mariadb'):
        self._processes = running
        self.name = name
        self.data = running.folder / name
        self.port = processes.free_port()
        self._options = [
            '--no-defaults',
            f'--datadir={self.data}',
            # At its start it empties this of any server's temporary tables.
            f'--tmpdir={self.data}',
            *(['--user=root'] if os.geteuid() == 0 else []),
        ]
        self.root = self.engine('mysql', user='root')

    def url(self, database, user=None):
        return (
            f'mysql+pymysql://{user or database}@{LOOPBACK}:{self.port}/'
            f'{database}?charset=utf8mb4'
        )

    def engine(self, database, user='root'):
        return sa.create_engine(self.url(database, user), pool_pre_ping=True)

    def install(self):
        run(
            program('mariadb-install-db'),
            *self._options,
            '--auth-root-authentication-method=normal',
            '--skip-test-db',
        )

    def start(self, *more_options):
        self._processes.start(
            self.name,
            [
                program('mariadbd'),
                *self._options,
                f'--socket={self.data}/mariadb.sock',
                f'--bind-address={LOOPBACK}',
                f'--port={self.port}',
                '--skip-name-resolve',
                '--userstat',
                '--max-connections=500',
                '--innodb-buffer-pool-size=1G',
                # A commit survives kill -9, and waits for no disk.
                '--innodb-flush-log-at-trx-commit=2',
                '--debug-no-sync',
                *more_options,
            ],
        )
        self._processes.wait_until(self.name, self._answers)

    def kill(self):
        self._processes.kill(self.name)

    def _answers(self):
        try:
            self.root.connect().close()
        except sa.exc.OperationalError:
            return False
        return True

    def create(self, database, *more_users):
        with self.root.begin() as connection:
            # Three-byte utf8, as deployment tools create it.
            connection.exec_driver_sql(
                f'CREATE DATABASE {database} CHARACTER SET utf8mb3'
            )
            for user in (database, *more_users):
                connection.exec_driver_sql(f"CREATE USER {user}@'{LOOPBACK}'")
                connection.exec_driver_sql(
                    f"GRANT ALL ON {database}.* TO {user}@'{LOOPBACK}'"
                )

    @contextlib.contextmanager
    def logging(self, user):
        """Yield a list that fills with a user's statements at the end."""
        statements = []
        with self.root.connect() as connection:
            run_sql = connection.exec_driver_sql
            run_sql('TRUNCATE general_log')
            run_sql("SET GLOBAL log_output = 'TABLE', general_log = 1")
            try:
                yield statements
            finally:
                run_sql('SET GLOBAL general_log = 0')
            logged = run_sql('SELECT user_host, argument FROM general_log')
            statements.extend(
                sql for who, sql in logged if who.startswith(user)
            )

    def rows_read(self, user):
        with self.root.connect() as connection:
            return connection.scalar(
                sa.text(
                    'SELECT rows_read FROM information_schema.user_statistics '
                    'WHERE user = :user'
                ),
                {'user': user},
            )

    def statements(self, user):
        """Count the statements that a user has run, commits and all."""
        with self.root.connect() as connection:
            return int(
                connection.scalar(
                    sa.text(
                        'SELECT COALESCE(SUM(select_commands + '
                        'update_commands '
                        '+ other_commands), 0) FROM '
                        'information_schema.user_statistics WHERE user = :user'
                    ),
                    {'user': user},
                )
            )


class RabbitMQ:
    def __init__(self, running):
        self._processes = running
        self.port = processes.free_port()
        self.url = f'rabbit://guest:guest@{LOOPBACK}:{self.port}/'

    def launch(self):
        home = self._processes.folder / 'rabbitmq'
        home.mkdir()
        (home / 'rabbitmq.conf').write_text(
            f'listeners.tcp.default = {LOOPBACK}:{self.port}\n'
        )
        # Our own port mapper: Erlang would leave one running on every address.
        mapper = processes.free_port()
        self._processes.start(
            'epmd', [program('epmd'), '-address', LOOPBACK, '-port', mapper]
        )
        self._processes.wait_until('epmd', lambda: listens(mapper))
        self._processes.start(
            'rabbitmq',
            [program('rabbitmq-server')],
            {
                'HOME': str(home),
                'ERL_EPMD_PORT': str(mapper),
                'ERL_EPMD_ADDRESS': LOOPBACK,
                'RABBITMQ_NODENAME': 'rabbit@localhost',
                'RABBITMQ_DIST_PORT': str(processes.free_port()),
                'RABBITMQ_CONF_ENV_FILE': f'{home}/none',
                'RABBITMQ_CONFIG_FILE': f'{home}/rabbitmq.conf',
                'RABBITMQ_ENABLED_PLUGINS_FILE': f'{home}/plugins',
                'RABBITMQ_MNESIA_BASE': f'{home}/mnesia',
                'RABBITMQ_LOG_BASE': f'{home}/log',
                'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS': (
                    '-start_epmd false '
                    '-kernel inet_dist_use_interface {127,0,0,1} '
                    '+sbwt none +sbwtdcpu none +sbwtdio none'
                ),
            },
        )

    def wait(self):
        self._processes.wait_until('rabbitmq', lambda: listens(self.port))
