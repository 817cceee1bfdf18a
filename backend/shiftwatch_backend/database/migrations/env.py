"""Run by Alembic, on the connection that `migrate` hands it."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import TypeDecorator

from shiftwatch_backend.database.tables import metadata


def _plain_type(kind: str, item: Any, _: object) -> str | Literal[False]:
    """Migrations name no type of the program, which may change after they are written."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_item=_plain_type,
    render_as_batch=True,
)
context.run_migrations()
