"""Opening an installation, with a plain message for each way in which that can fail."""

from collections.abc import Callable

from pydantic import ValidationError
from pydantic_settings import SettingsError
from sqlalchemy import select
from sqlalchemy.exc import ArgumentError, DBAPIError

from shiftwatch_backend.config import Config
from shiftwatch_backend.database.connection import Database
from shiftwatch_backend.database.migrate import migrate
from shiftwatch_backend.errors import CannotStart
from shiftwatch_backend.references.tables import Reference
from shiftwatch_backend.service import Service


def config_from_environment() -> Config:
    try:
        return Config()
    except ValidationError as error:
        problems = (
            f"SHIFTWATCH_{'__'.join(map(str, problem['loc'])).upper()}: "
            f"{problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        )
        raise CannotStart("\n".join(problems)) from None
    except SettingsError as error:
        raise CannotStart(f"A SHIFTWATCH_ variable must hold JSON: {error}.") from None


def open_service(config: Config, ready: Callable[[Database], None] = migrate) -> Service:
    """The installation, with its database at this program's schema."""
    try:
        service = Service(config)
        if service.database.is_sqlite and not config.embedded:
            raise CannotStart(
                "SHIFTWATCH_BROKER_URL is set, and separate workers need Postgres. "
                "Set SHIFTWATCH_DATABASE_URL too, or neither."
            )
        try:
            ready(service.database)
        except BaseException:
            service.close()
            raise
    except OSError as error:
        raise CannotStart(
            f"The data folder {config.data_dir} cannot be used: {error.strerror}. "
            "Set SHIFTWATCH_DATA_DIR to another."
        ) from None
    except ArgumentError:
        raise CannotStart(
            "SHIFTWATCH_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE."
        ) from None
    except DBAPIError as error:
        raise CannotStart(f"The database cannot be opened: {error.orig}") from None
    return service


def require_own_folder(service: Service) -> None:
    """A process with another or an unmounted data folder would fail every batch that it took."""
    with service.reading() as session:
        parts = session.scalars(select(Reference.parts).limit(20)).all()
    if parts and not any(service.storage.path(first.key).exists() for first, *_ in parts):
        raise CannotStart(
            f"The database has references whose files are not in {service.config.data_dir}. "
            "Set SHIFTWATCH_DATA_DIR to the installation's shared folder, and check its mount."
        )
