"""Bring a database to this program's schema, and refuse one that a later release has touched."""

from pathlib import Path

from alembic import command
from alembic.config import Config as AlembicConfig
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from shiftwatch_backend.database.connection import Database
from shiftwatch_backend.errors import CannotStart

_MIGRATION_LOCK = 0x5377_6174


def alembic_config(connection: Connection) -> AlembicConfig:
    config = AlembicConfig(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """Safe to call from several processes at once."""
    with database.writing() as session:
        if not database.is_sqlite:
            session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if not _is_current(session.connection()):
            command.upgrade(alembic_config(session.connection()), "head")


def require_current(database: Database) -> None:
    """For commands that must not migrate a database that other processes are using."""
    with database.reading() as session:
        if not _is_current(session.connection()):
            raise CannotStart(
                "The database is empty, or has the schema of an earlier release. "
                "Run `shiftwatch migrate` first."
            )


def _is_current(connection: Connection) -> bool:
    scripts = ScriptDirectory.from_config(alembic_config(connection))
    known = [script.revision for script in scripts.walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise CannotStart(
            f"The database has schema {current}, from a newer Shiftwatch; this one knows up to "
            f"{known[0]}. Upgrade the program, or restore a backup from before the upgrade."
        )
    return current == known[0]
