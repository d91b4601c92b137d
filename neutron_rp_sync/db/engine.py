"""Short transactions on Neutron's database, and that database's clock."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from neutron_lib.db import api as db_api
from oslo_db import api as oslo_db_api
from sqlalchemy.ext import compiler

_P = ParamSpec('_P')
_T = TypeVar('_T')

MAX_BIGINT = 2**63 - 1
# MariaDB's answer to a conflict under innodb_snapshot_isolation.
_RECORD_CHANGED = 1020
_LOCK_WAIT_TIMEOUT = 1205
# Seconds for which a statement of ours waits for a lock.
_LOCK_WAIT = 2
_is_hurried = contextvars.ContextVar('is_hurried', default=False)
_joined: contextvars.ContextVar[sa.Connection | None] = contextvars.ContextVar(
    'joined', default=None
)


def _is_retriable(error: BaseException) -> bool:
    # oslo.db recognizes _RECORD_CHANGED only from 17.4, and Neutron 26 uses an
    # older release.
    wrapped = getattr(error, 'inner_exception', error)
    arguments = getattr(getattr(wrapped, 'orig', None), 'args', ())
    if arguments[:1] == (_LOCK_WAIT_TIMEOUT,):
        return not _is_hurried.get()
    return db_api.is_retriable(error) or arguments[:1] == (_RECORD_CHANGED,)


_retry = oslo_db_api.wrap_db_retry(
    retry_interval=0.05,
    max_retries=19,
    max_retry_interval=0.5,
    exception_checker=_is_retriable,
    jitter=True,
)


def get() -> sa.Engine:
    # Always the writer: a lagging replica would hand us an old report.
    shared: sa.Engine = db_api.get_context_manager().writer.get_engine()
    return shared if shared.name == 'sqlite' else _open_own_pool()


@functools.cache
def _open_own_pool() -> sa.Engine:
    """Return an engine with Neutron's options, whose lock waits are short.

    A sync holds the agent's row while it waits for a row of ours, and the
    agent's heartbeat then waits too. The limit is a setting of the connection,
    which must not reach Neutron's own transactions.
    """
    manager = db_api.get_context_manager().make_new_manager()
    own: sa.Engine = manager.writer.get_engine()

    @sa.event.listens_for(own, 'connect')
    def limit_waits(connection: Any, record: object) -> None:
        connection.cursor().execute(
            f'SET innodb_lock_wait_timeout = {_LOCK_WAIT}, '
            f'lock_wait_timeout = {_LOCK_WAIT}'
        )

    own.dispose()  # oslo.db has connected once already, as a test.
    return own


@contextlib.contextmanager
def hurried() -> Iterator[None]:
    """In the block, give up after one wait for a lock."""
    token = _is_hurried.set(True)
    try:
        yield
    finally:
        _is_hurried.reset(token)


def transaction(
    body: Callable[Concatenate[sa.Connection, _P], _T],
) -> Callable[_P, _T]:
    """Decorate a function to run in its own transaction, with retries.

    The function gets the connection as its first argument. Deadlocks,
    duplicate keys and the like are retried for about eight seconds, since
    Galera may refuse writes for a few when a node leaves or joins. Neutron's
    own decorator can take minutes, too long for a waiting heartbeat. Giving up
    is safe, because pending work stays in the database.
    """

    @functools.wraps(body)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with get().begin() as connection:
            return body(connection, *args, **kwargs)

    retried: Callable[_P, _T] = _retry(run)

    @functools.wraps(body)
    def join_or_run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        if connection := _joined.get():
            return body(connection, *args, **kwargs)
        return retried(*args, **kwargs)

    return join_or_run


@contextlib.contextmanager
def joining(connection: sa.Connection) -> Iterator[None]:
    """Make each ``transaction`` in the block a part of this open one."""
    token = _joined.set(connection)
    try:
        yield
    finally:
        _joined.reset(token)


def inside(context: Any) -> contextlib.AbstractContextManager[None]:
    """Join the transaction of a request of Neutron's.

    Our reads then see its changes, and take no second connection from a pool
    that other such requests may have emptied.
    """
    context.session.flush()
    return joining(context.session.connection())


@transaction
def fetch(connection: sa.Connection, query: sa.Executable) -> list[Any]:
    return list(connection.execute(query))


def upsert(
    connection: sa.Connection,
    key: sa.Column[Any],
    value: object,
    values: Mapping[str, Any],
) -> None:
    update = key.table.update().where(key == value).values(values)
    if not connection.execute(update).rowcount:
        # If another transaction inserts the row first, we get a duplicate key,
        # and the retried transaction updates that row.
        connection.execute(
            key.table.insert().values({key.key: value, **values})
        )


def storable(text: str) -> str:
    """Escape the characters that MySQL's three-byte utf8 cannot store."""
    return ''.join(
        c if c < '\ud800' or '\ue000' <= c <= '\uffff' else ascii(c)[1:-1]
        for c in text
    )


def is_one_of(
    column: sa.ColumnElement[Any],
    values: Iterable[object],
    any_case: bool = False,
) -> sa.ColumnElement[bool]:
    """Return ``column IN values``, safe for values that a user typed.

    A value that no column could hold matches nothing, instead of causing a
    database error.
    """
    values = [
        value
        for value in values
        if (
            abs(value) <= MAX_BIGINT
            if isinstance(value, int)
            else storable(str(value)) == str(value)
        )
    ]
    if not all(str(value).isascii() for value in values):
        # MySQL raises an error when it compares a latin1 column with text
        # outside that character set.
        column = sa.cast(column, sa.String)
    if any_case:
        return sa.func.lower(column).in_([sa.func.lower(v) for v in values])
    return column.in_(values)


class Clock(sa.FunctionElement[int]):
    """The database's time in ms since 1970, which all servers agree on."""

    type = sa.BigInteger()
    inherit_cache = True


@compiler.compiles(Clock)
def _mysql_clock(*args: Any, **kwargs: Any) -> str:
    return (
        "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)"
    )


@compiler.compiles(Clock, 'sqlite')
def _sqlite_clock(*args: Any, **kwargs: Any) -> str:
    return "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"


def read_clock() -> int:
    return int(fetch(sa.select(Clock()))[0][0])
