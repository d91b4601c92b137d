"""Short transactions on Neutron's database, and that database's clock."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
import tenacity
from neutron_lib.db import api as db_api
from sqlalchemy.ext import compiler

_P = ParamSpec('_P')
_T = TypeVar('_T')


def get() -> sa.Engine:
    # Always the writer: a lagging replica would hand us an old report.
    engine: sa.Engine = db_api.get_context_manager().writer.get_engine()
    return engine


def transaction(
    body: Callable[Concatenate[sa.Connection, _P], _T],
) -> Callable[_P, _T]:
    """Run a function in a transaction of its own, again after a deadlock.

    It gives up within seconds, where Neutron's own decorator takes minutes:
    a heartbeat may be waiting, and what is owed stays owed.
    """

    @tenacity.retry(
        retry=tenacity.retry_if_exception(db_api.is_retriable),
        stop=tenacity.stop_after_attempt(8),
        wait=tenacity.wait_random_exponential(0.05, max=1),
        reraise=True,
    )
    @functools.wraps(body)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with get().begin() as connection:
            return body(connection, *args, **kwargs)

    return run


def comparable(value: object) -> bool:
    """Tell whether a value is one that a column could hold at all."""
    if isinstance(value, int):
        return abs(value) < 2**63
    # MySQL's three-byte utf8 fails a comparison with any other character.
    return all(c < '\ud800' or '\ue000' <= c <= '\uffff' for c in str(value))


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
