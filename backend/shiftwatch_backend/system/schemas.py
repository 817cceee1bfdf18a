from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from shiftwatch_backend.jobs.tables import Lane


class Pulse(BaseModel):
    judging: bool = Field(description="Whether a batch sent now would get its verdict.")
    problems: list[str] = Field(description="What is wrong and what to do, the worst first.")


class WorkerOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    host: str
    lane: Lane
    device: str | None = Field(description="Null until the lane has run its first job.")
    started_at: datetime
    last_seen: datetime


class Queue(BaseModel):
    lane: Lane
    workers: int = 0
    queued: int = 0
    waiting: int = Field(default=0, description="Jobs that wait for a calibration.")
    running: int = 0
    oldest_seconds: float = Field(default=0, description="The age of the oldest unfinished job.")


class Latency(BaseModel):
    """From upload to verdict, over the latest verdicts of the last five minutes."""

    verdicts: int
    median_seconds: float
    p95_seconds: float
    max_seconds: float


class Disk(BaseModel):
    free_bytes: int
    total_bytes: int
    keep_events_days: float | None
    keep_events_bytes: int | None


class Status(Pulse):
    version: str
    mode: Literal["embedded", "cluster"]
    database: str
    broker_reachable: bool | None = Field(description="Null in embedded mode.")
    workers: list[WorkerOut]
    queues: list[Queue]
    latency: Latency | None
    disk: Disk
