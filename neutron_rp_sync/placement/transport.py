"""Send one request to Placement, and give each failure its error code."""

import dataclasses
import json
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import requests
from oslo_config import cfg
from oslo_context import context

from neutron_rp_sync import session
from neutron_rp_sync.model import problems
from neutron_rp_sync.placement import refusals


class Request(NamedTuple):
    # Completes "asked to ..." in a message.
    action: str
    method: str
    path: str
    body: Mapping[str, object] | None = None


@dataclasses.dataclass(frozen=True)
class Transport:
    service: session.ServiceSession
    # A ``time.monotonic()`` value by which every request must end.
    deadline: float = math.inf

    @classmethod
    def load(
        cls,
        conf: cfg.ConfigOpts,
        timeout: int,
        kind: type[session.ServiceSession] = session.ServiceSession,
    ) -> 'Transport':
        return cls(kind(conf, 'placement', timeout, service_type='placement'))

    def send(self, request: Request) -> None:
        """Send a request to which Placement answers with no body."""
        reply = self._exchange(request)
        if reply.content or reply.status_code not in (201, 204):
            raise self._not_placement()

    def fetch(
        self,
        request: Request,
        key: str,
        object_hook: Callable[[dict[str, Any]], Any] | None = None,
    ) -> dict[str, Any]:
        """Return the body of the reply, which must have ``key``."""
        try:
            # Keep no reference to the reply, so that its bytes are freed
            # before the JSON is parsed.
            text = self._exchange(request).content.decode()
            body = json.loads(text, object_hook=object_hook)
        except (UnicodeDecodeError, json.JSONDecodeError):
            raise self._not_placement() from None
        if not (isinstance(body, dict) and key in body):
            raise self._not_placement()
        return body

    def _exchange(self, request: Request) -> requests.Response:
        timeout, current = self.service.timeout, context.get_current()
        seconds = min(timeout, self.deadline - time.monotonic())
        try:
            reply = self.service.request(
                request.method,
                request.path,
                seconds,
                json=request.body,
                headers={'OpenStack-API-Version': 'placement 1.37'},
                global_request_id=current.global_id if current else None,
            )
        except session.AuthFailed as cause:
            problem = problems.placement_auth_failed(cause)
        except session.NotInCatalogue as where:
            absent = "it is not in Keystone's catalogue"
            problem = problems.placement_unreachable(str(where), absent)
        except session.Unreachable as error:
            why = f'{error} ({timeout} s)' if error.timed_out else error
            if error.timed_out and seconds < timeout:
                problem = problems.placement_too_slow()
            elif error.keystone:
                problem = problems.keystone_unreachable(error.url, why)
            else:
                problem = problems.placement_unreachable(error.url, why)
        else:
            if not reply.ok:
                endpoint = self.service.endpoint
                refusals.raise_for(reply, request.action, endpoint)
            return reply
        raise problems.PlacementDown(problem)

    def _not_placement(self) -> Exception:
        """Return the error for a reply from another server, like a proxy."""
        cause = "the reply is not JSON of Placement's kind"
        return problems.PlacementDown(
            problems.placement_unreachable(self.service.endpoint, cause)
        )
