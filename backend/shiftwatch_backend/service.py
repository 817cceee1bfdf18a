"""One process's handle on an installation: its configuration, database, files and doorbell."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from shiftwatch_backend.config import Config
from shiftwatch_backend.database.connection import Database
from shiftwatch_backend.jobs.tables import Lane
from shiftwatch_backend.storage import Storage


class Service:
    def __init__(self, config: Config) -> None:
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.config = config
        self.database = Database(config)
        self.storage = Storage(config)
        self.doorbells: list[Callable[[Lane], None]] = []
        """Each is told, and must not block, when a lane has new work."""
        self.on_change: list[Callable[[], None]] = []
        """Each is called, and must not block, when a verdict has been committed."""

    def reading(self, *, one_moment: bool = False) -> Session:
        """A session for `with`, which must not write."""
        return self.database.reading(one_moment=one_moment)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One short transaction, which commits at the end of `with`. Never nest two."""
        with self.database.writing() as session:
            session.info["service"] = self
            yield session

    def ring(self, lane: Lane) -> None:
        for doorbell in self.doorbells:
            doorbell(lane)

    def tell_of_change(self) -> None:
        for tell in self.on_change:
            tell()

    def close(self) -> None:
        self.database.engine.dispose()


def service_of(session: Session) -> Service:
    """The service whose `writing` opened this session."""
    service: Service = session.info["service"]
    return service
