"""An outgoing heartbeat, so that an outside watcher notices what Shiftwatch cannot report."""

import time

import httpx2
import structlog

from shiftwatch_backend.service import Service
from shiftwatch_backend.system.status import pulse

log = structlog.get_logger()

_last_beat = -float("inf")


def beat(service: Service) -> None:
    """Fetch the heartbeat URL if it is time to, and batches are being judged."""
    global _last_beat
    config = service.config
    if config.heartbeat_url is None or time.monotonic() - _last_beat < config.heartbeat_seconds:
        return
    with service.reading() as session:
        if not pulse(session, config).judging:
            return
    _last_beat = time.monotonic()
    try:
        answer = httpx2.get(config.heartbeat_url, timeout=10)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        log.warning("heartbeat not delivered", error=type(error).__name__)
    else:
        if not answer.is_success:
            log.warning("heartbeat refused", status=answer.status_code)
