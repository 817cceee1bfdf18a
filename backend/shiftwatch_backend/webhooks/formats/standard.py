"""The payload of Standard Webhooks."""

from datetime import datetime

from pydantic import JsonValue

from shiftwatch_backend.webhooks.schemas import Message


def body(message: Message, _: datetime) -> JsonValue:
    data = message.model_dump(mode="json")
    return {"type": data.pop("type"), "timestamp": data.pop("timestamp"), "data": data}
