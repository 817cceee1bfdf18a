"""A small OpenID Connect provider on loopback, which signs in whoever `claims` describes."""

import base64
import hashlib
import json
import secrets
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_SECRET = "the secret of the client"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "first"})


class Provider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.published_key = self.signing_key = new_key()
        self.claims = {}
        self._grants = {}

    def discovery(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "id_token_signing_alg_values_supported": ["ES256"],
        }

    def authorize(self, url):
        """Where the provider sends the browser that has arrived at `url`."""
        asked = dict(parse_qsl(urlsplit(url).query))
        code = secrets.token_hex()
        self._grants[code] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def redeem(self, form, authorization):
        asked = self._grants.pop(form["code"], None)
        proof = hashlib.sha256(form["code_verifier"].encode()).digest()
        client = base64.b64decode(authorization.removeprefix("Basic ")).decode()
        if (
            asked is None
            or asked["code_challenge"] != base64.urlsafe_b64encode(proof).decode().rstrip("=")
            or asked["redirect_uri"] != form["redirect_uri"]
            or client.replace("+", " ").replace("%20", " ") != f"shiftwatch:{CLIENT_SECRET}"
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.url, "aud": "shiftwatch", "iat": now, "exp": now + 300}
        claims |= {"nonce": asked["nonce"]} | self.claims
        id_token = jwt.encode({"alg": "ES256", "kid": "first"}, claims, self.signing_key)
        return 200, {"access_token": "unused", "token_type": "Bearer", "id_token": id_token}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        keys = {"keys": [self.server.published_key.as_dict()]}
        self._answer(200, keys if self.path == "/keys" else self.server.discovery())

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self._answer(*self.server.redeem(form, self.headers["Authorization"]))

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
