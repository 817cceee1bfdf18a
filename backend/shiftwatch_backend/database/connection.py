"""Sessions. The request or the job opens and commits one; the functions under it never do."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import URL, Connection, Engine, ExceptionContext, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from shiftwatch_backend.config import Config
from shiftwatch_backend.database.base import Base

_NETWORK_FILE_SYSTEMS = ("nfs", "afs", "cifs", "smb", "ceph", "lustre", "gpfs", "fuse")


class Database:
    def __init__(self, config: Config) -> None:
        file = URL.create("sqlite", database=str(config.data_dir / "shiftwatch.sqlite"))
        url = make_url(config.database_url or file)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _open_sqlite(url) if self.is_sqlite else _open_postgres(url, config)
        event.listen(self.engine, "before_execute", _refuse_stray_write)
        self._writer = self.engine.execution_options(writing=True)
        # Postgres reads need no transaction, and a rollback would drop the prepared statements.
        self._reader = self._snapshot = self.engine
        if not self.is_sqlite:
            self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
            self._snapshot = self.engine.execution_options(isolation_level="REPEATABLE READ")
        # SQLite's own wait for the write lock is a sleep that grows to 100 ms.
        self._turn: AbstractContextManager[Any] = (
            threading.RLock() if self.is_sqlite else nullcontext()
        )

    def reading(self, *, one_moment: bool = False) -> Session:
        """A session for `with`, which cannot write. Its rows stay readable afterwards.

        With `one_moment`, all its queries see the same state, and their rows can be streamed.
        """
        return Session(self._snapshot if one_moment else self._reader, autoflush=False)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. On SQLite it excludes all other writers, so keep it short."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session:
            yield session
            session.commit()
        for action in session.info.get("after_commit", ()):
            action()


def after_commit(session: Session, action: Callable[[], object]) -> None:
    """Do something outside the database, such as deleting a file, if the transaction commits."""
    session.info.setdefault("after_commit", []).append(action)


def upsert(session: Session, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


def _is_writing(connection: Connection) -> bool:
    return "writing" in connection.get_execution_options()


def _refuse_stray_write(connection: Connection, statement: Any, *_: object) -> None:
    """Postgres would commit it at once, outside any transaction, and SQLite would drop it."""
    if getattr(statement, "is_dml", False) and not _is_writing(connection):
        raise RuntimeError("A change to the database needs a `writing` session.")


def _open_postgres(url: URL, config: Config) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        pool_size=10,
        max_overflow=10,
        connect_args={"connect_timeout": 5, "tcp_user_timeout": 30_000},
    )
    milliseconds = round(1000 * config.lease_seconds)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A process that freezes or is cut off must not keep a monitor's lock from all others.
        if _is_writing(connection):
            connection.exec_driver_sql(
                f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds}"
            )

    @event.listens_for(engine, "handle_error")
    def lost_connection(context: ExceptionContext) -> OperationalError | None:
        """Whatever ended the connection, the remedy is the same: try again."""
        if context.is_disconnect and not context.is_pre_ping:
            return OperationalError(context.statement, None, context.original_exception)
        return None

    return engine


def _open_sqlite(url: URL) -> Engine:
    engine = create_engine(
        url, pool_size=16, max_overflow=-1, connect_args={"isolation_level": None, "timeout": 30}
    )
    # The write-ahead log needs shared memory, which network file systems do not keep coherent.
    journal = "DELETE" if _is_on_network(Path(url.database or "")) else "WAL"

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in (f"journal_mode={journal}", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if _is_writing(connection) else "BEGIN")

    return engine


def _is_on_network(file: Path) -> bool:
    file = file.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if file.is_relative_to(m.mountpoint)]
    nearest = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype.startswith(_NETWORK_FILE_SYSTEMS)
