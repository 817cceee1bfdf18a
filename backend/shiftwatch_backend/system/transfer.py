"""Copying every row from one database to another of the same schema, of either kind."""

from sqlalchemy import Connection, Table, TableClause, Text, column, func, select, table

from shiftwatch_backend.database.base import Json
from shiftwatch_backend.database.tables import metadata
from shiftwatch_backend.jobs.tables import Lease, Worker

ROWS_AT_ONCE = 500
_OF_RUNNING_PROCESSES = (Lease.__tablename__, Worker.__tablename__)


def lasting_tables() -> list[Table]:
    """In an order in which each row comes after those that it refers to."""
    return [each for each in metadata.sorted_tables if each.name not in _OF_RUNNING_PROCESSES]


def copy_rows(source: Connection, target: Connection) -> None:
    for each in lasting_tables():
        plain = _with_json_as_text(each)
        ordered = select(plain).order_by(*(plain.c[key.name] for key in each.primary_key))
        rows = source.execute(ordered, execution_options={"yield_per": ROWS_AT_ONCE})
        for part in rows.mappings().partitions():
            target.execute(plain.insert(), [dict(row) for row in part])
        counter = each.autoincrement_column
        if counter is not None and target.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(each.name, counter.name)
            target.execute(select(func.setval(sequence, func.max(counter))))


def _with_json_as_text(each: Table) -> TableClause:
    """Parsing and writing it again would be slow, and could change it."""
    columns = (column(c.name, Text() if isinstance(c.type, Json) else c.type) for c in each.columns)
    return table(each.name, *columns)
