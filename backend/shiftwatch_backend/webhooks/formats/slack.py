"""Slack's incoming webhooks."""

import html
from datetime import datetime

from pydantic import JsonValue

from shiftwatch_backend.webhooks.formats.chat import as_code, compose
from shiftwatch_backend.webhooks.schemas import Message


def body(message: Message, _: datetime) -> JsonValue:
    text = compose(
        message,
        plain=lambda text: as_code(html.escape(text, quote=False)),
        link=lambda url, label: f"<{url}|{label}>",
        bold="*",
    )
    return {"text": text, "parse": "none", "unfurl_links": False}
