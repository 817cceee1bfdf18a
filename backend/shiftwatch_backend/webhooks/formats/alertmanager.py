"""Prometheus Alertmanager. Labels are an alert's identity, so all that changes is an annotation."""

from datetime import datetime, timedelta

from pydantic import JsonValue

from shiftwatch_backend.webhooks.schemas import Announced, Message

# An alert outlasts three missed refreshes, as Prometheus's own do.
_LIFETIME = timedelta(minutes=4)


def body(message: Message, now: datetime) -> JsonValue:
    alerts: list[JsonValue] = []
    for alarm in message.alarms:
        firing = alarm.status == "active" and alarm.shelved_until is None
        alerts.append(
            _alert(alarm, alarm.severity, now + _LIFETIME if firing else message.timestamp)
        )
        if message.type == "alarm.escalated":
            alerts.append(_alert(alarm, "warning", message.timestamp))
    return alerts


def _alert(alarm: Announced, severity: str, ends: datetime) -> JsonValue:
    labels = {
        "alertname": "Shiftwatch" + alarm.kind.title().replace("_", ""),
        "alarm": str(alarm.id),
        "monitor": alarm.monitor,
        "subsystem": alarm.subsystem,
        "severity": "critical" if severity == "alarm" else "warning",
    }
    annotations = {
        "summary": alarm.title,
        "description": alarm.text,
        "instructions": alarm.instructions,
        "z": None if alarm.z is None else f"{alarm.z:.2f}",
        "run": None if alarm.run is None else str(alarm.run),
        "acknowledged_by": alarm.acknowledged_by,
    }
    return {
        "labels": {name: value for name, value in labels.items() if value},
        "annotations": {name: value for name, value in annotations.items() if value},
        "startsAt": alarm.raised_at.isoformat(),
        "endsAt": max(ends, alarm.raised_at).isoformat(),
        "generatorURL": alarm.url,
    }
