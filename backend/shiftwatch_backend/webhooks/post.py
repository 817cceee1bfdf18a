"""One attempt to hand a message to an endpoint. Nothing here may repeat the URL or the secret."""

import asyncio
import json
import ssl
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx2
import standardwebhooks

from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.webhooks import addresses
from shiftwatch_backend.webhooks.formats import FORMATS
from shiftwatch_backend.webhooks.schemas import Message
from shiftwatch_backend.webhooks.tables import Webhook
from shiftwatch_stats.errors import InputError

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Outcome:
    status: int | None = None
    error: str | None = None
    retry_after: float = 0


def post(webhook: Webhook, message_id: str, message: Message) -> Outcome:
    dialect, now = FORMATS[webhook.format], utcnow()
    body = json.dumps(dialect.body(message, now)).encode()
    headers = {
        "content-type": "application/json",
        "user-agent": "Shiftwatch",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(
            message_id, now, body.decode()
        ),
    }
    try:
        url = httpx2.URL(webhook.url)
        if not url.path.endswith(dialect.path):
            url = url.copy_with(path=url.path.rstrip("/").removesuffix(dialect.path) + dialect.path)
        known = addresses.check_host(url.raw_host.decode())
        nearby = bool(known) and all(address.is_private for address in known)
        response = asyncio.run(_send(url, headers, body, nearby=nearby))
    except InputError as error:
        return Outcome(error=str(error))
    except TimeoutError:
        return Outcome(error=f"The endpoint gave no answer within {TIMEOUT_SECONDS} s.")
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        return Outcome(error=f"The endpoint could not be reached: {_cause(error)}.")
    status = response.status_code
    if response.is_success:
        return Outcome(status)
    hint = " Redirects are not followed: give the final URL." if 300 <= status < 400 else ""
    return Outcome(
        status,
        f"The endpoint answered {status} {httpx2.codes.get_reason_phrase(status)}.{hint}",
        _retry_after(response.headers.get("retry-after", ""), now),
    )


async def _send(
    url: httpx2.URL, headers: dict[str, str], body: bytes, *, nearby: bool
) -> httpx2.Response:
    # The environment's proxy is for the world outside. One deadline covers the whole exchange,
    # and the answer's body is never read, so an endpoint cannot hold a sender by dribbling.
    client = httpx2.AsyncClient(verify=_certificates(), trust_env=not nearby, timeout=None)
    options: dict[str, Any] = {"headers": headers, "extensions": {"trace": _check_peer}}
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        client,
        client.stream("POST", url, content=body, **options) as response,
    ):
        return response


async def _check_peer(event: str, info: dict[str, Any]) -> None:
    """A name can resolve differently the second time, so look before the first byte is sent."""
    if event.endswith("connect_tcp.complete"):
        stream = info["return_value"]
        try:
            addresses.check_address(stream.get_extra_info("server_addr")[0])
        except InputError:
            await stream.aclose()
            raise


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


def _cause(error: BaseException) -> str:
    """The system's words for the root of the error; the client's own can quote the URL."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper.exceptions[0] if isinstance(deeper, BaseExceptionGroup) else deeper
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens on its port"
    return (isinstance(error, OSError) and error.strerror) or type(error).__name__


def _retry_after(header: str, now: datetime) -> float:
    if header.isdecimal():
        return float(header)
    with suppress(ValueError, TypeError, OverflowError):
        return (parsedate_to_datetime(header) - now).total_seconds()
    return 0
