"""A small client of the REST API, for DAQ scripts and notebooks. It never imports torch."""

import io
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import httpx2
import pydantic_core
import tenacity

from shiftwatch.errors import Refused, Unavailable
from shiftwatch_stats.errors import InputError

DEFAULT_URL = "http://127.0.0.1:8000"

_BACKOFF = tenacity.wait_exponential_jitter(multiplier=0.2, max=15, jitter=0.2)
_REPLY_SECONDS = 600
_LONGEST_WAIT = 30
_LARGEST_EMPTY_FILE = 2**18


class Client:
    """`url` and `token` default to SHIFTWATCH_URL and SHIFTWATCH_TOKEN.

    While the service is away or busy, a request is repeated with growing pauses for `patience`
    seconds, and then `Unavailable` is raised. A request that it refuses raises `Refused`.
    Events are a path, a file's bytes, a data frame, a mapping of arrays, or an array.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 60
    ) -> None:
        self.url = (url or os.environ.get("SHIFTWATCH_URL") or DEFAULT_URL).rstrip("/")
        self.patience = patience
        token = (token or os.environ.get("SHIFTWATCH_TOKEN") or "").strip()
        if not token or not (token.isascii() and token.isprintable()):
            raise InputError(
                "A token is needed: set SHIFTWATCH_TOKEN to one made on the set-up page."
            )
        if not self.url.startswith(("http://", "https://")):
            raise InputError(f"The address {self.url!r} must start with http:// or https://.")
        try:
            self._http = httpx2.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx2.Timeout(_REPLY_SECONDS, connect=10),
            )
        except httpx2.InvalidURL as error:
            raise InputError(f"The address {self.url!r} cannot be used: {error}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def upload(
        self,
        monitor: str,
        events: Any,
        *,
        run: int | None = None,
        sequence: int | None = None,
        source: str | None = None,
        taken_at: datetime | float | str | None = None,
        exposure: float | None = None,
        condition: str | None = None,
        table: str | None = None,
        key: str | None = None,
        wait: float = 0,
    ) -> Any:
        """Send one batch and return it, with its "result" if that came within `wait` seconds."""
        if isinstance(taken_at, datetime):
            taken_at = taken_at.astimezone().isoformat()
        labels = {"run": run, "sequence": sequence, "source": source, "taken_at": taken_at}
        labels |= {"exposure": exposure, "condition": condition, "table": table}
        deadline = time.monotonic() + wait
        with _as_file(events) as file:
            if not key and None in (run, sequence) and taken_at is None and _is_empty(file, table):
                # Empty batches are all alike, so only a key tells a retry from the next one.
                key = uuid.uuid4().hex
            batch = self.request(
                "POST",
                f"{_monitor_path(monitor)}/batches",
                params=labels | {"wait": min(wait, _LONGEST_WAIT) or None},
                headers={"Idempotency-Key": key} if key else {},
                content=file,
            )
        while batch["status"] in ("queued", "running") and time.monotonic() < deadline:
            time.sleep(0.25)
            batch |= self.batch(batch["id"])
        return batch

    def add_reference(self, name: str, *events: Any, table: str | None = None) -> Any:
        """Register a reference from one or more samples."""
        with ExitStack() as stack:
            files = [stack.enter_context(_as_file(part)) for part in events]
            form = [("file", ("events", file)) for file in files]
            body = {"content": files[0]} if len(files) == 1 else {"files": form}
            params = {"name": name, "table": table}
            return self.request("POST", "/api/references", params=params, **body)

    def create_monitor(self, name: str, reference: str, **fields: Any) -> Any:
        """`fields` are those of POST /api/monitors, such as `settings` and `subsystem`."""
        body = {"name": name, "reference": reference, **fields}
        return self.request("POST", "/api/monitors", json=body)

    def update_monitor(self, name: str, **fields: Any) -> Any:
        return self.request("PATCH", _monitor_path(name), json=fields)

    def monitor(self, name: str) -> Any:
        return self.request("GET", _monitor_path(name))

    def batch(self, batch_id: int) -> Any:
        return self.request("GET", f"/api/batches/{batch_id}")

    def items(self, path: str, **params: Any) -> Iterator[Any]:
        """Every item of a list, such as "/api/monitors", page after page."""
        after = None
        while True:
            page = self.request("GET", path, params=params | {"after": after})
            yield from page["items"]
            if (after := page["next"]) is None:
                return

    def request(self, method: str, path: str, **options: Any) -> Any:
        """The JSON reply of any route. The options are httpx's; unset `params` are left out."""
        params = {k: v for k, v in options.pop("params", {}).items() if v is not None}
        if "json" in options:
            options["json"] = pydantic_core.to_jsonable_python(options["json"])
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unavailable),
            stop=tenacity.stop_before_delay(self.patience),
            wait=_pause,
            reraise=True,
        )
        return retrying(self._send, method, path, params=params or None, **options)

    def _send(self, method: str, path: str, **options: Any) -> Any:
        if isinstance(options.get("content"), io.IOBase):
            options["content"].seek(0)
        try:
            response = self._http.request(method, path, **options)
        except httpx2.TransportError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unavailable(
                f"Shiftwatch does not answer at {self.url}: {cause}. Check that it runs, and "
                "that SHIFTWATCH_URL is its address."
            ) from error
        return _reply(response)


def _reply(response: httpx2.Response) -> Any:
    status = response.status_code
    try:
        body = response.json() if response.content or not response.is_success else None
    except ValueError:
        # A proxy, or some other service, has answered.
        moved = f" (to {response.headers['location']})" if "location" in response.headers else ""
        detail = f"{response.url.netloc.decode()} answered {status} {response.reason_phrase}{moved}"
        detail += ", and not as Shiftwatch does. Check SHIFTWATCH_URL and any proxy on the way."
    else:
        if response.is_success:
            return body
        detail = str(body.get("detail", body) if isinstance(body, dict) else body)
    if status in (408, 429) or status >= 500:
        retry_after = response.headers.get("retry-after", "")
        raise Unavailable(detail, status, float(retry_after) if retry_after.isdigit() else 0)
    raise Refused(detail, status)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACKOFF(state), error.retry_after if isinstance(error, Unavailable) else 0)


def _monitor_path(name: str) -> str:
    return f"/api/monitors/{quote(name, safe='')}"


def _is_empty(file: IO[bytes], table: str | None) -> bool:
    if file.seek(0, os.SEEK_END) > _LARGEST_EMPTY_FILE:
        return False

    from shiftwatch_backend.files import read_events

    file.seek(0)
    try:
        return read_events(file.read(), table=table).report.n_rows == 0
    except InputError:
        # The monitor may need only a part that can be read; the service decides.
        return False


def _as_file(events: Any) -> IO[bytes]:
    if isinstance(events, bytes):
        return io.BytesIO(events)
    if isinstance(events, str | os.PathLike):
        try:
            if Path(events).is_file():
                return Path(events).open("rb")
            # A pipe cannot be rewound for a second try.
            return io.BytesIO(Path(events).read_bytes())
        except OSError as error:
            raise InputError(f"{events} cannot be opened: {error.strerror}.") from None

    import numpy as np

    from shiftwatch_backend.files import write_events
    from shiftwatch_stats.sample import Sample

    if type(events) is np.ndarray and not events.dtype.hasobject:
        # As npy, a matrix stays nameless and takes the reference's names by position.
        np.save(file := io.BytesIO(), events)
        return file
    return io.BytesIO(write_events(Sample.of(events)))
