"""Monitors as a TOML file: one table `[monitors.NAME]` each, with the fields of the REST API."""

import tomllib
from collections.abc import Iterable
from types import NoneType
from typing import Any, get_args

import tomli_w

from shiftwatch.commands.options import validated
from shiftwatch_backend.alarms.policy import Policy
from shiftwatch_backend.files.roles import naming
from shiftwatch_backend.monitors.schemas import NewMonitor
from shiftwatch_backend.monitors.setup import spelt_out
from shiftwatch_stats.errors import InputError

# TOML has no null, so what the API turns off with null is written as false.
_CAN_BE_OFF = [
    k for k, field in Policy.model_fields.items() if NoneType in get_args(field.annotation)
]


def of_reply(monitor: dict[str, Any]) -> NewMonitor:
    """What was set up, out of all that the API says about a monitor."""
    return NewMonitor.model_validate({field: monitor[field] for field in NewMonitor.model_fields})


def to_toml(monitors: Iterable[NewMonitor]) -> str:
    """Sorted by name and without defaults, so that a diff shows only what was decided."""
    tables = {}
    for monitor in sorted(monitors, key=lambda monitor: monitor.name):
        fields = monitor.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
        if policy := fields.get("policy"):
            fields["policy"] = {key: False if v is None else v for key, v in policy.items()}
        tables[monitor.name] = {field: value for field, value in fields.items() if value}
    return tomli_w.dumps({"monitors": tables}, multiline_strings=True)


def from_toml(content: bytes) -> list[NewMonitor]:
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text, as TOML must be.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The file is not TOML: {error}.") from None
    tables = document.pop("monitors", None)
    if document or not isinstance(tables, dict):
        odd = f", not {next(iter(document))!r}" if document else ""
        raise InputError(f"The file must consist of tables named [monitors.NAME]{odd}.")
    monitors = []
    for name, fields in tables.items():
        with naming(f"Monitor {name!r}"):
            if not isinstance(fields, dict) or "name" in fields:
                raise InputError("It must be a table [monitors.NAME], with no field 'name'.")
            if isinstance(policy := fields.get("policy"), dict):
                policy |= {key: None for key in _CAN_BE_OFF if policy.get(key) is False}
            monitors.append(validated(NewMonitor, fields | {"name": name}))
            spelt_out(monitors[-1])
    return monitors


def differences(present: NewMonitor, wanted: NewMonitor) -> list[str]:
    """What applying would change. A field that is left out means its default."""
    before, after = spelt_out(present), spelt_out(wanted)
    changed = ["conditions"] if before.keys() != after.keys() else []
    for condition in filter(before.__contains__, after):
        fields = [
            field for field, value in after[condition] if value != dict(before[condition])[field]
        ]
        changed += [f"{field} of {condition}" if condition else field for field in fields]
    for field, default in (("subsystem", ""), ("instructions", ""), ("policy", Policy())):
        if (getattr(present, field) or default) != (getattr(wanted, field) or default):
            changed.append(field)
    return changed
