"""A reverse proxy on loopback, which a test can have misbehave."""

import threading
from contextlib import contextmanager

import httpx
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

HOP_BY_HOP = {"host", "connection", "content-length", "content-encoding", "transfer-encoding", "date", "server"}


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Undated(Quiet):
    def send_response(self, code, message=None):
        self.send_response_only(code, message)


class Proxy:
    """`handle` takes the request and a function that forwards it, and returns the reply."""

    def __init__(self, target, prefix=""):
        self.target, self.prefix, self.seen = target, prefix, []
        self.handle = lambda request, forward: forward()
        self._client = httpx.Client(trust_env=False, timeout=60)

    def __call__(self, environ, start_response):
        request = Request(environ)
        self.seen.append(request)
        url = self.target + request.full_path.removeprefix(self.prefix)
        method, body, headers = request.method, request.get_data(), passed_on(request.headers.items())

        def forward():
            try:
                reply = self._client.send(httpx.Request(method, url, content=body, headers=headers))
            except httpx.TransportError:
                return Response(status=502)
            return Response(reply.content, reply.status_code, passed_on(reply.headers.multi_items()))

        reply = self.handle(request, forward) if request.path.startswith(self.prefix) else Response(status=404)
        return reply(environ, start_response)


def passed_on(headers):
    return [(name, value) for name, value in headers if name.lower() not in HOP_BY_HOP]


@contextmanager
def proxy_to(target, prefix="", dated=True):
    proxy = Proxy(target, prefix)
    server = make_server("127.0.0.1", 0, proxy, threaded=True, request_handler=Quiet if dated else Undated)
    proxy.url = f"http://127.0.0.1:{server.port}{prefix}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield proxy
    finally:
        server.shutdown()
        server.server_close()
