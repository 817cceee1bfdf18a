"""A backup is one zip file: an embedded installation's data folder, whatever it was made from."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, func, literal, select, update
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from shiftwatch_backend.batches.tables import Batch, Verdict
from shiftwatch_backend.config import Config
from shiftwatch_backend.database.migrate import migrate
from shiftwatch_backend.errors import Conflict
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.references.tables import Reference
from shiftwatch_backend.service import Service
from shiftwatch_backend.system.retention import expendable
from shiftwatch_backend.system.transfer import copy_rows, lasting_tables
from shiftwatch_stats.errors import InputError

DATABASE = "shiftwatch.sqlite"


@dataclass(frozen=True)
class Contents:
    references: int
    monitors: int
    results: int

    @classmethod
    def of(cls, session: Session) -> Contents:
        counts = (select(func.count()).select_from(each) for each in (Reference, Monitor, Verdict))
        return cls(*(session.execute(count).scalar_one() for count in counts))

    def __str__(self) -> str:
        counts = vars(self).items()
        return ", ".join(f"{n:,} {name[:-1] if n == 1 else name}" for name, n in counts)


def back_up(service: Service, target: Path, *, events: bool = True) -> Contents:
    """Safe while the service runs. The file appears whole or not at all."""
    with _work_folder(target.parent) as folder:
        partial = folder / "backup.zip"
        partial.touch(0o600)  # Webhook secrets are in it.
        with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
            with _embedded(folder) as copy, copy.writing() as snapshot:
                _copy_one_moment(service, snapshot, archive)
                if not events:
                    ids = expendable().with_only_columns(Batch.id).correlate(None)
                    snapshot.execute(update(Batch).where(Batch.id.in_(ids)).values(file=None))
                _add_models_and_references(service, snapshot, archive)
                _add_batches(service, snapshot, archive)
                searched = service.storage.path("searches").glob("*")
                _add_if_there(service, archive, (f"searches/{file.name}" for file in searched))
                contents = Contents.of(snapshot)
            archive.write(folder / DATABASE, DATABASE, zipfile.ZIP_DEFLATED, 1)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    return contents


def restore(service: Service, source: Path) -> Contents:
    """Fill an empty installation, of either mode, from a backup of this or any earlier release."""
    with service.reading() as session:
        _require_empty(session)
    with _work_folder(service.config.data_dir) as folder:
        keys = _unpack(source, folder)
        with _unpacked(source, folder) as rows, service.writing() as session:
            _allow_pauses(session.connection())
            copy_rows(rows.connection(), session.connection())
            for key in keys:
                service.storage.write(key, folder / key, durable=False)
            os.sync()  # Once, rather than for each of a million files.
            return Contents.of(session)


def _copy_one_moment(service: Service, snapshot: Session, archive: zipfile.ZipFile) -> None:
    with service.reading(one_moment=True) as session:
        connection = session.connection()
        _allow_pauses(connection)
        # The fits of open windows last only until the next batches come, so they go first.
        fits = {fit for cursor in session.scalars(select(Monitor.cursor)) for fit in cursor.fits}
        ahead = (Batch.monitor_id == Monitor.id) & (Batch.position > Monitor.advanced)
        fits.update(filter(None, session.scalars(select(Batch.fit_file).join(Monitor, ahead))))
        _add_if_there(service, archive, sorted(fits))
        copy_rows(connection, snapshot.connection())


def _add_models_and_references(
    service: Service, snapshot: Session, archive: zipfile.ZipFile
) -> None:
    keys = {part.key for parts in snapshot.scalars(select(Reference.parts)) for part in parts}
    keys.update(filter(None, snapshot.scalars(select(Revision.model_file))))
    for key in sorted(keys):
        try:
            archive.write(service.storage.path(key), key, zipfile.ZIP_DEFLATED, 1)
        except FileNotFoundError as error:
            raise Conflict(
                f"{error.filename} is missing. Check SHIFTWATCH_DATA_DIR; or, if a monitor or "
                "reference was deleted just now, run the backup again."
            ) from error


def _add_batches(service: Service, snapshot: Session, archive: zipfile.ZipFile) -> None:
    deleted_since = []
    stored = select(Batch).where(Batch.file.is_not(None)).execution_options(yield_per=1000)
    for batch in snapshot.scalars(stored):
        if batch.file not in _add_if_there(service, archive, batch.files):
            deleted_since.append({"id": batch.id, "file": None})
    if deleted_since:
        snapshot.execute(update(Batch), deleted_since)


def _add_if_there(service: Service, archive: zipfile.ZipFile, keys: Iterable[str]) -> list[str]:
    added = []
    for key in keys:
        with suppress(FileNotFoundError):
            archive.write(service.storage.path(key), key)
            added.append(key)
    return added


def _allow_pauses(connection: Connection) -> None:
    """This transaction stays open while files are copied, which Postgres must not take amiss."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def _require_empty(session: Session) -> None:
    for table in lasting_tables():
        if session.scalar(select(literal(1)).select_from(table).limit(1)):
            raise Conflict(
                f"This installation already holds {table.name}, and a restore overwrites nothing. "
                "Restore into an empty database and data folder, before the first `serve`."
            )


def _unpack(source: Path, folder: Path) -> list[str]:
    """Returns the files beside the database. Unpacking checks every file's checksum."""
    try:
        with zipfile.ZipFile(source) as archive:
            archive.getinfo(DATABASE)
            archive.extractall(folder)
    except (zipfile.BadZipFile, KeyError, EOFError, zlib.error) as error:
        raise _damaged(source, error) from error
    files = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return [key for key in files if not key.startswith(DATABASE)]


@contextmanager
def _unpacked(source: Path, folder: Path) -> Iterator[Session]:
    with ExitStack() as stack:
        try:
            backup = stack.enter_context(_embedded(folder))
        except DatabaseError as error:
            raise _damaged(source, error.orig) from error
        yield stack.enter_context(backup.reading())


def _damaged(source: Path, cause: object) -> InputError:
    return InputError(
        f"{source} is damaged, or is not a Shiftwatch backup ({cause}). Nothing was restored."
    )


@contextmanager
def _embedded(folder: Path) -> Iterator[Service]:
    """The installation in this folder, brought to this program's schema."""
    with closing(Service(Config(data_dir=folder, database_url=None))) as service:
        migrate(service.database)
        yield service


@contextmanager
def _work_folder(parent: Path) -> Iterator[Path]:
    """Beside the destination, since /tmp may be small and a move must not cross file systems."""
    with tempfile.TemporaryDirectory(prefix=".shiftwatch-", dir=parent) as folder:
        yield Path(folder)
