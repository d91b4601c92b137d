"""Neutron loads each module here as an API extension, named as its alias."""

import pkgutil


def list_aliases() -> list[str]:
    return [m.name.replace('_', '-') for m in pkgutil.iter_modules(__path__)]
