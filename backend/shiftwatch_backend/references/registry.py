"""Registering, finding and deleting references."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from shiftwatch_backend.api.uploads import Source, digest_of, size_of
from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.errors import Conflict, NotFound
from shiftwatch_backend.files import Reading, read_reference
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.references.health import check_health
from shiftwatch_backend.references.schemas import HealthCheck, Preview
from shiftwatch_backend.references.tables import Part, Reference
from shiftwatch_backend.service import Service, service_of
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import schema_of
from shiftwatch_stats.settings import Settings

_PREVIEW_ROWS = 5


def reference_named(session: Session, name: str) -> Reference:
    query = select(Reference).where(Reference.name == name)
    reference = session.scalar(query) if name.isprintable() else None
    if reference is None:
        raise NotFound(f"There is no reference named {name!r}. GET /api/references lists them.")
    return reference


def preview(reading: Reading) -> Preview:
    features: list[str] = []
    excluded, problem = {}, None
    try:
        schema = schema_of(reading.sample, Settings())
        features, excluded = schema.features, schema.excluded
    except InputError as error:
        problem = str(error)
    head = reading.sample.take(slice(_PREVIEW_ROWS))
    rows = {name: column.tolist() for name, column in head.columns.items()}
    return Preview(
        read=reading.report, features=features, excluded=excluded, problem=problem, rows=rows
    )


def register(
    service: Service,
    sources: Sequence[Source],
    *,
    name: str,
    description: str,
    by: str,
    table: str | None = None,
    selected_by: dict[str, Any] | None = None,
) -> bool:
    """Store the files as a reference. False if the very same files have this name already."""
    digest = hashlib.sha256(repr([table, *map(digest_of, sources)]).encode()).hexdigest()[:32]
    if _exists(service, name, digest):
        return False
    seen = preview(read_reference(sources, table=table, limits=service.config.limits))
    reference = Reference(
        name=name,
        description=description,
        n_events=seen.read.n_events,
        n_bytes=sum(map(size_of, sources)),
        digest=digest,
        kinds={column.name: column.kind for column in seen.read.columns},
        in_file=seen.read.in_file,
        read=seen.read.model_dump(mode="json"),
        features=seen.features,
        excluded=seen.excluded,
        created_by=by,
    )
    keys: list[str] = []
    try:
        keys.extend(service.storage.put("references", source) for source in sources)
        reference.parts = [Part(key=key, table=table, selected_by=selected_by) for key in keys]
        with service.writing() as session:
            session.add(reference)
            session.flush()
            check_health(session, reference, HealthCheck())
    except IntegrityError, OSError:
        service.storage.delete(keys)
        if _exists(service, name, digest):
            return False
        raise
    return True


def users_of(session: Session) -> dict[str, list[str]]:
    """For each reference in use, the monitors with a revision that rests on it."""
    users: dict[str, set[str]] = {}
    uses = select(Monitor.name, Reference.name, Revision.variations).select_from(Revision)
    for monitor, reference, variations in session.execute(uses.join(Monitor).join(Reference)):
        for name in (reference, *variations.values()):
            users.setdefault(name, set()).add(monitor)
    return {name: sorted(monitors) for name, monitors in users.items()}


def delete(session: Session, reference: Reference) -> None:
    if monitors := users_of(session).get(reference.name):
        raise Conflict(
            f"Reference {reference.name!r} is behind results or revisions of "
            f"{', '.join(map(repr, monitors))}. Delete those monitors first."
        )
    queue.cancel(session, "health", reference.id)
    keys = [part.key for part in reference.parts]
    after_commit(session, partial(service_of(session).storage.delete, keys))
    session.delete(reference)


def _exists(service: Service, name: str, digest: str) -> bool:
    with service.reading() as session:
        taken = session.scalar(select(Reference.digest).where(Reference.name == name))
    if taken is not None and taken != digest:
        raise Conflict(
            f"A reference named {name!r} exists, with other events. References never change: "
            "give this one a new name."
        )
    return taken is not None
