"""Structured logs on standard error, for Shiftwatch and its libraries alike, without secrets."""

import logging
import re
import sys
from collections.abc import Callable
from typing import Any

import structlog
from structlog.typing import Processor

from shiftwatch_backend.config import Config

# Nothing logs a secret on purpose. This catches those that a library's error message quotes.
_SECRETS = re.compile(
    r"""\b(?:sw|whsec)_[\w+/=-]{20,}      # tokens, cookies and webhook secrets
      | (?<=://)[^/\s"]+(?=@)             # a URL's user and password
      | (?<=[?&]token=)[^&\s"\\]+""",
    re.VERBOSE,
)
# These log whole URLs, which may be secrets, or a line for every job.
_TALKATIVE = (
    "alembic",
    "authlib",
    "celery",
    "httpcore",
    "httpcore2",
    "httpx",
    "httpx2",
    "kombu",
    "uvicorn.access",
)


def configure(config: Config) -> None:
    as_text = config.log_format == "text" or (config.log_format is None and sys.stderr.isatty())
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: the richer ones show local variables.
        structlog.processors.format_exc_info,
    ]
    renderer = (
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
        if as_text
        else structlog.processors.JSONRenderer()
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(
            foreign_pre_chain=common,
            processors=[formatter.remove_processors_meta, renderer, redactor(config)],
        )
    )
    level = logging.getLevelNamesMapping()[config.log_level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.INFO), force=True)
    logging.getLogger("shiftwatch").setLevel(level)
    logging.captureWarnings(True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
    structlog.configure(
        processors=[*common, formatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("shiftwatch"),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )


def redactor(config: Config) -> Callable[[Any, str, Any], str]:
    configured = (config.admin_token, config.oidc_client_secret, config.heartbeat_url)
    # Replacing a very short secret would garble ordinary words.
    secrets = [secret for secret in configured if secret and len(secret) >= 8]

    def redact(_logger: Any, _method: str, line: Any) -> str:
        for secret in secrets:
            line = line.replace(secret, "***")
        return _SECRETS.sub("***", line)

    return redact
