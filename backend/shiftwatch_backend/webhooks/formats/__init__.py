"""How a message looks to each kind of receiver. A new format is one file and one line here."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from pydantic import JsonValue

from shiftwatch_backend.webhooks.formats import alertmanager, mattermost, slack, standard
from shiftwatch_backend.webhooks.schemas import Format, Message


@dataclass(frozen=True)
class Dialect:
    body: Callable[[Message, datetime], JsonValue]
    """The JSON for a message that is sent at this time."""
    path: str = ""
    """Added to a URL that lacks it."""
    skips: tuple[str, ...] = ()
    spacing: float = 0
    """The least seconds between two messages."""
    refresh: float | None = None
    """The seconds after which the receiver must hear again of the alarms that are active."""


FORMATS: dict[Format, Dialect] = {
    "json": Dialect(standard.body),
    "slack": Dialect(slack.body, skips=("closed",), spacing=1),
    "mattermost": Dialect(mattermost.body, skips=("closed",)),
    "alertmanager": Dialect(
        alertmanager.body, path="/api/v2/alerts", skips=("reminded", "commented"), refresh=60
    ),
}
