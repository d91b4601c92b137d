"""A loopback proxy in front of Placement, which counts and injects faults."""

import contextlib
import dataclasses
import http.client
import http.server
import json
import socket
import threading
import time
import typing

from neutron_rp_sync.sandbox.processes import LOOPBACK, free_port

# What a fault may return, besides None (forward it) and a Reply.
RESET = 'reset the connection, and do not forward'
LOSE_REPLY = 'forward, then reset the connection'


@dataclasses.dataclass
class Request:
    method: str
    path: str
    body: bytes
    token: str
    client_port: int
    global_request_id: str | None
    status: int | None = None
    # For a fault to add to those that are forwarded.
    headers: dict = dataclasses.field(default_factory=dict)

    @property
    def is_write(self):
        return self.method != 'GET'

    @property
    def json(self):
        return json.loads(self.body)


@dataclasses.dataclass
class Reply:
    status: int
    body: bytes = b''
    headers: tuple = ()
    # Set to send the reply a byte at a time, with this pause in seconds.
    trickle: float = 0


def placement_error(status, detail, code='placement.undefined_code'):
    body = {'errors': [{'status': status, 'detail': detail, 'code': code}]}
    request_id = 'req-00000000-1111-2222-3333-444444444444'
    return Reply(
        status,
        json.dumps(body).encode(),
        (('x-openstack-request-id', request_id),),
    )


class Gate:
    """A fault that holds the requests it matches until it is opened."""

    # The gate of each request that is being held.
    holding: typing.ClassVar[list] = []
    # Set on the stepped plane, where no worker runs unless it is told to.
    run_workers = None

    def __init__(self, matches=lambda request: True, once=False):
        self.reached = threading.Event()
        self._opened = threading.Event()
        self._matches = matches
        self._once = once

    def __call__(self, request):
        if self._matches(request) and not (
            self._once and self.reached.is_set()
        ):
            self.reached.set()
            Gate.holding.append(self)
            self._opened.wait(120)
            Gate.holding.remove(self)

    @classmethod
    def held(cls):
        return sum(not gate._opened.is_set() for gate in list(cls.holding))

    def wait(self):
        if Gate.run_workers:
            Gate.run_workers(until=self.reached.is_set)
        assert self.reached.wait(30), 'no request reached the gate'

    def open(self):
        self._opened.set()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def handle(self):
        proxy = self.server.proxy
        proxy.connections.add(self.connection)
        with contextlib.suppress(OSError):
            super().handle()
        proxy.connections.discard(self.connection)

    def relay(self):
        proxy = self.server.proxy
        request = Request(
            self.command,
            self.path,
            self.rfile.read(int(self.headers.get('Content-Length', 0))),
            self.headers.get('X-Auth-Token'),
            self.client_address[1],
            self.headers.get('X-OpenStack-Request-ID'),
        )
        # Seconds after a network is deleted, Neutron's segments plugin looks
        # for its providers, in this version. That is no part of any test.
        stray = self.headers.get('OpenStack-API-Version') == 'placement 1.1'
        with contextlib.nullcontext() if stray else proxy.in_flight(request):
            fault = None if stray else proxy.fault
            verdict = fault(request) if fault else None
            reply = verdict
            if verdict in (None, LOSE_REPLY):
                reply = self.forward(request)
                request.status = reply.status
        if verdict in (RESET, LOSE_REPLY):
            self.close_connection = True
            return
        if reply.trickle:
            self.trickle(reply)
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers:
            if name.lower() not in ('connection', 'content-length'):
                self.send_header(name, value)
        self.send_header('Content-Length', len(reply.body))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def trickle(self, reply):
        self.close_connection = True
        head = f'HTTP/1.1 {reply.status} OK\r\n'
        for name, value in (*reply.headers, ('Content-Length', 10**6)):
            head += f'{name}: {value}\r\n'
        fault = self.server.proxy.fault
        for byte in f'{head}\r\n'.encode() + b' ' * 10**6:
            if self.server.proxy.fault is not fault:
                return
            self.wfile.write(bytes([byte]))
            time.sleep(reply.trickle)

    def forward(self, request):
        upstream = http.client.HTTPConnection(
            LOOPBACK, self.server.proxy.upstream_port, timeout=300
        )
        try:
            upstream.request(
                request.method,
                request.path,
                request.body,
                dict(self.headers) | request.headers,
            )
            reply = upstream.getresponse()
            return Reply(reply.status, reply.read(), reply.getheaders())
        except (OSError, http.client.HTTPException):
            return Reply(502)
        finally:
            upstream.close()


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


class Proxy:
    def __init__(self, upstream_port, tls=None):
        self.upstream_port = upstream_port
        self.port = free_port()
        self.url = f'http{"s" if tls else ""}://{LOOPBACK}:{self.port}'
        self._tls = tls
        self.fault = None
        self.requests = []
        self.connections = set()
        self.active = 0
        self.most_active = 0
        self.last_reply_at = 0
        self._lock = threading.Lock()
        self._server = None

    def start(self):
        self._server = _Server((LOOPBACK, self.port), _Handler)
        self._server.proxy = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(
                self._server.socket, server_side=True
            )
        threading.Thread(
            target=self._server.serve_forever, args=(0.02,), daemon=True
        ).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def in_flight(self, request):
        with self._lock:
            self.requests.append(request)
            self.active += 1
            self.most_active = max(self.most_active, self.active)
        try:
            yield
        finally:
            with self._lock:
                self.active -= 1
                self.last_reply_at = time.monotonic()

    def wait_until_idle(self, seconds):
        since = time.monotonic()
        while self.active or (
            time.monotonic() < max(since, self.last_reply_at) + seconds
        ):
            time.sleep(0.05)

    @contextlib.contextmanager
    def recording(self):
        """Yield a list that fills with the requests made inside the block."""
        seen = self.requests = []
        self.most_active = 0
        try:
            yield seen
        finally:
            self.requests = []

    @contextlib.contextmanager
    def injecting(self, fault):
        """:param fault: a verdict, or a function of the request."""
        self.fault = fault if callable(fault) else lambda request: fault
        try:
            yield fault
        finally:
            self.fault = None
            if isinstance(fault, Gate):
                fault.open()

    @contextlib.contextmanager
    def refusing(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


def writes(requests):
    return [request for request in requests if request.is_write]
