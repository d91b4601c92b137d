"""Short transactions on Neutron's database, and that database's clock."""

import functools
from collections.abc import Callable, Iterable, Mapping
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


def _is_retriable(error: BaseException) -> bool:
    # oslo.db knows that error only from 17.4, which Neutron 26 lacks.
    wrapped = getattr(error, 'inner_exception', error)
    arguments = getattr(getattr(wrapped, 'orig', None), 'args', ())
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
    engine: sa.Engine = db_api.get_context_manager().writer.get_engine()
    return engine


def transaction(
    body: Callable[Concatenate[sa.Connection, _P], _T],
) -> Callable[_P, _T]:
    """Run a function in a transaction of its own, again after a deadlock.

    It tries for about eight seconds, since Galera may refuse writes for a few
    when a node leaves or joins. Neutron's own decorator takes minutes, but a
    heartbeat may be waiting, and what is pending stays pending.
    """

    @functools.wraps(body)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with get().begin() as connection:
            return body(connection, *args, **kwargs)

    retried: Callable[_P, _T] = _retry(run)
    return retried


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
        # The loser of this race meets a duplicate key, and tries again.
        connection.execute(
            key.table.insert().values({key.key: value, **values})
        )


def storable(text: str) -> str:
    """Spell out the characters that MySQL's three-byte utf8 refuses."""
    return ''.join(
        c if c < '\ud800' or '\ue000' <= c <= '\uffff' else ascii(c)[1:-1]
        for c in text
    )


def is_one_of(
    column: sa.ColumnElement[Any],
    values: Iterable[object],
    any_case: bool = False,
) -> sa.ColumnElement[bool]:
    """Compare with what a user typed. What no column holds matches nothing."""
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
        # MySQL fails a comparison of a latin1 column with another script.
        column = sa.cast(column, sa.String)
    if any_case:
        return sa.func.lower(column).in_([sa.func.lower(v) for v in values])
    return column.in_(values)


class Clock(sa.FunctionElement[int]):
    """Milliseconds since 1970, so that no server's own clock matters."""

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
