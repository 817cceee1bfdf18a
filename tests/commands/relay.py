"""Stands between a client and the service, as a proxy that has bad moments does."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOSE_REPLY = "lose the reply"


class Relay:
    """Treats each upload as the next of `mishaps` says, and passes the later ones on."""

    def __init__(self, service, *mishaps):
        self.mishaps = list(mishaps)
        self.down = False
        self.uploads = 0
        relay, onward = self, service.client(service.token)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self._pass_on(b"", None)

            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                relay.uploads += 1
                self._pass_on(body, relay.mishaps.pop(0) if relay.mishaps else None)

            def _pass_on(self, body, mishap):
                if relay.down:
                    return
                if isinstance(mishap, int):
                    self.send_error(mishap)
                    return
                headers = {k: v for k, v in self.headers.items() if k.lower() == "idempotency-key"}
                reply = onward.request(self.command, self.path, content=body, headers=headers)
                if mishap != LOSE_REPLY:
                    self.send_response(reply.status_code)
                    self.end_headers()
                    self.wfile.write(reply.content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
