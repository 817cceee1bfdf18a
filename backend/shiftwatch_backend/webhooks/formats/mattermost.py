"""Mattermost's incoming webhooks, whose text is always Markdown."""

from datetime import datetime

from pydantic import JsonValue

from shiftwatch_backend.webhooks.formats.chat import as_code, compose
from shiftwatch_backend.webhooks.schemas import Message


def body(message: Message, _: datetime) -> JsonValue:
    text = compose(
        message,
        # Before it reads the Markdown, Mattermost translates Slack's <!channel> and <url|label>.
        plain=lambda text: as_code(text.replace("<", "‹")),
        link=lambda url, label: f"[{label}]({url})",
        bold="**",
    )
    return {"text": text}
