"""The plugin refuses to start on a Neutron that lacks a hook's target."""

import pathlib
import pkgutil
import re

import pytest

from neutron_rp_sync import hooks, preflight
from tests.harness import chassis

pytestmark = [pytest.mark.stepped, pytest.mark.series]

ROOT = pathlib.Path(__file__).parents[2]


class Without:
    """Stands for a module or a class that has lost one attribute."""

    def __init__(self, real, lost):
        self._real, self._lost = real, lost

    def __getattr__(self, name):
        if name == self._lost:
            raise AttributeError(name)
        return getattr(self._real, name)


def remove(monkeypatch, hook):
    # SQLAlchemy lets no mapped column be deleted, so its class is replaced.
    module, _, path = hook.target.partition(':')
    name, _, attribute = path.partition('.')
    module = pkgutil.resolve_name(module)
    if attribute:
        monkeypatch.setattr(
            module, name, Without(getattr(module, name), attribute)
        )
    else:
        monkeypatch.delattr(module, name)


@pytest.mark.smoke
def test_each_missing_target_is_named(cloud):
    with chassis.enabled(cloud):
        for hook in hooks.HOOKS:
            with pytest.MonkeyPatch.context() as patch:
                cloud.kill()
                remove(patch, hook)
                with pytest.raises(preflight.CannotLoad) as refusal:
                    cloud.restart()
            assert f'{hook.target}, for the hook "{hook.name}"' in str(
                refusal.value
            )


def test_a_hook_of_ovn_is_not_needed_without_ovn(cloud, monkeypatch, synced):
    for hook in hooks.HOOKS:
        if hook.needs == 'ovn':
            remove(monkeypatch, hook)
    cloud.restart()
    assert cloud.resync(synced)['state'] == 'synced'


def test_the_manual_lists_each_hook_with_a_test_that_exists():
    page = (ROOT / 'doc/source/architecture.rst').read_text()
    table = page.partition('\nHooks into Neutron\n')[2]
    listed = dict(
        re.findall(r'\* - (.+)\n(?:     .*\n)+?     - ``(.+\.py)``\n', table)
    )
    assert list(listed) == [hook.name for hook in hooks.HOOKS]
    assert [
        t for t in listed.values() if not (ROOT / 'tests' / t).exists()
    ] == []
