"""One entry of the history."""

import dataclasses
from typing import Any

from neutron_rp_sync.codes import Action


@dataclasses.dataclass(frozen=True)
class Event:
    action: Action
    agent_id: str | None = None
    agent_type: str | None = None
    host: str | None = None
    hypervisor: str | None = None
    provider_id: str | None = None
    provider_name: str | None = None
    before: Any = None
    after: Any = None
    message: str | None = None
    trigger: str | None = None
    user_id: str | None = None
    request_id: str | None = None
