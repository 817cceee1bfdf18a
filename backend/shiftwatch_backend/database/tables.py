"""Every table, for migrations and backups."""

from importlib import import_module

from shiftwatch_backend.database.base import Base

SUBJECTS = [
    "batches",
    "calibration",
    "jobs",
    "monitors",
    "references",
    "accounts",
    "alarms",
    "webhooks",
    "runs",
    "searches",
]

for subject in SUBJECTS:
    import_module(f"shiftwatch_backend.{subject}.tables")

metadata = Base.metadata
