"""All that differs between the Neutron releases we support."""

import inspect
from collections.abc import Callable
from typing import Any

from neutron import worker


def periodic_worker(
    name: str, task: Callable[[], None], seconds: float
) -> Any:
    # Older releases give a periodic worker no description.
    named = 'desc' in inspect.signature(worker.PeriodicWorker).parameters
    description = {'desc': name} if named else {}
    return worker.PeriodicWorker(task, seconds, seconds, **description)


def declare_native_listing(plugin: object) -> None:
    """Tell Neutron that the plugin validates filters, sorts and pages itself.

    Neutron reads these flags as name-mangled attributes of the concrete class.
    Only Neutron 29 and later assume filter validation without the flag.
    """
    for flag in ('filter_validation', 'native_sorting', 'native_pagination'):
        setattr(plugin, f'_{type(plugin).__name__}__{flag}_support', True)
