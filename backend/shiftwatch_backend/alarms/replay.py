"""The alarms that a series of results would have raised, by the rules that raise real ones."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel, Field

from shiftwatch_backend.alarms.observation import Observation
from shiftwatch_backend.alarms.policy import TITLES, Kind, Policy, Severity
from shiftwatch_backend.alarms.rules import Signal, Track


class Episode(BaseModel):
    """One fault, from its first bad batch until it recovered."""

    kind: Kind
    severity: Severity = Field(description="The worst that it reached.")
    title: str
    text: str
    z: float | None
    run: int | None
    started_at: datetime
    first_batch_id: int
    last_batch_id: int
    batches: int = Field(default=0, description="Bad batches.")
    recovered: bool = False


def would_raise(policy: Policy, batches: Iterable[Observation]) -> list[Episode]:
    """Silence raises nothing here: it is the same under every revision."""
    track = Track()
    episodes: list[Episode] = []
    last: dict[Kind, Episode] = {}
    for batch in batches:
        for signal in track.step(policy, batch):
            if signal.severity is None:
                last.pop(signal.kind).recovered = True
                continue
            episode = last.get(signal.kind)
            if episode is None or (episode.recovered and not signal.past):
                episode = last[signal.kind] = _begin(signal, signal.severity, batch)
                episodes.append(episode)
            episode.batches += 1
            episode.last_batch_id = batch.batch_id
            if signal.z is not None:
                episode.z = max(signal.z, episode.z or signal.z)
            if (episode.severity, signal.severity) == ("warning", "alarm"):
                episode.severity, episode.text = "alarm", signal.text
    return episodes


def _begin(signal: Signal, severity: Severity, batch: Observation) -> Episode:
    return Episode(
        kind=signal.kind,
        severity=severity,
        title=TITLES[signal.kind],
        text=signal.text,
        z=signal.z,
        run=batch.run,
        started_at=batch.time,
        first_batch_id=batch.batch_id,
        last_batch_id=batch.batch_id,
        recovered=signal.past,
    )
