"""Keep the QoS plugin from emptying the profiles of a network's ports."""

import contextvars
import json
from typing import Any

import sqlalchemy as sa
from neutron.plugins.ml2 import models as ml2
from neutron_lib import constants
from neutron_lib.callbacks import events, priority_group, registry, resources
from neutron_lib.db import api as db_api

_KEY = 'allocation'
_is_guarded = contextvars.ContextVar('is_guarded', default=False)


def guard_against_network_updates() -> None:
    """Keep the QoS plugin from emptying the profiles of a network's ports.

    It does so at each change of the policy. Its writes are mended as they are
    made, so no crash can lose a key.
    """
    for callback, offset in ((_begin, -1), (_end, 1)):
        registry.subscribe(
            callback,
            resources.NETWORK,
            events.AFTER_UPDATE,
            priority_group.PRIORITY_DEFAULT + offset,
        )
    db_api.sqla_listen(ml2.PortBinding, 'before_update', _keep_keys)


def _begin(resource: str, event: str, trigger: Any, payload: Any) -> None:
    before, after = (each.get('qos_policy_id') for each in payload.states)
    _is_guarded.set(before != after)


def _end(resource: str, event: str, trigger: Any, payload: Any) -> None:
    _is_guarded.set(False)


def _keep_keys(mapper: Any, connection: Any, binding: Any) -> None:
    if not _is_guarded.get():
        return
    for old in sa.inspect(binding).attrs.profile.history.deleted:
        new = json.loads(binding.profile or '{}')
        # It copies the active binding's profile to a migration's target too.
        if _KEY in new and binding.status == constants.ACTIVE:
            kept = json.loads(old or '{}')
            binding.profile = json.dumps({**kept, _KEY: new[_KEY]})
        else:
            binding.profile = old
