"""The words of a chat message, whatever its markup."""

from collections.abc import Callable

from shiftwatch_backend.webhooks.schemas import Message

_HEADLINES = {
    "raised": "{severity}",
    "escalated": "Escalated to {severity}",
    "spread": "{severity}, now also in a new place",
    "returned": "{severity} is back",
    "reminded": "{severity} is still unacknowledged",
    "unshelved": "{severity} is off the shelf",
    "test": "Test",
}
_MOST_LINES = 10
_LONGEST_TEXT = 400


def compose(
    message: Message, plain: Callable[[str], str], link: Callable[[str, str], str], bold: str
) -> str:
    """`plain` makes users' text inert, and `link` takes a URL and a label of ours."""

    def quoted(text: str) -> str:
        line = " ".join(text.split())
        return plain(line if len(line) <= _LONGEST_TEXT else f"{line[:_LONGEST_TEXT]}…")

    alarms, action = message.alarms, message.type.partition(".")[2]
    severity = "ALARM" if any(alarm.severity == "alarm" for alarm in alarms) else "Warning"
    headline = _HEADLINES.get(action, action.capitalize()).format(severity=severity)
    lines = [
        f"{bold}{headline}{bold}"
        + (f" ({len(alarms)} together)" if len(alarms) > 1 else "")
        + (f" by {quoted(message.by)}" if message.by else "")
        + (f": {quoted(message.note)}" if message.note else "")
    ]
    for alarm in alarms[:_MOST_LINES]:
        run = "" if alarm.run is None else f", run {alarm.run}"
        over = " (recovered)" if alarm.status != "active" and action != "recovered" else ""
        lines.append(
            f"{quoted(alarm.monitor)}{run}: {alarm.title}{over}. {quoted(alarm.text)} "
            + link(alarm.url, "Open")
        )
    if len(alarms) > _MOST_LINES:
        lines.append(f"And {len(alarms) - _MOST_LINES} more.")
    if action in _HEADLINES and len(alarms) == 1 and alarms[0].instructions:
        lines.append(f"What to do: {quoted(alarms[0].instructions)}")
    return "\n".join(lines)


def as_code(text: str) -> str:
    """Text in a code span, where chats apply no markup. A word joiner disarms mentions too."""
    inert = text.replace("`", "'").replace("@", "@\N{WORD JOINER}")
    return f"`{inert}`"
