"""Tables of cases, each row under a name that says what it shows."""

import inspect

import pytest


def table(rows):
    """Run a test once for each row. A row is a tuple of its arguments."""

    def parametrize(test):
        names = list(inspect.signature(test).parameters)
        return pytest.mark.parametrize(
            names, list(rows.values()), ids=list(rows)
        )(test)

    return parametrize
