"""How large an event file may be, and the account kept while one is read."""

import functools
import os

from pydantic import ByteSize, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from shiftwatch_stats.errors import InputError

_PREFIX = "SHIFTWATCH_MAX_"
# Small files of constant columns compress without bound, and cost little to unpack.
_ANY_EXPANSION_BYTES = 2**27


class TooLarge(InputError):
    """A file past one of the limits."""


class Limits(BaseSettings):
    """Each field is also the variable SHIFTWATCH_MAX_<FIELD>."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    bytes: ByteSize = Field(default=ByteSize(4 * 2**30), gt=0)
    unpacked_bytes: ByteSize = Field(default=ByteSize(8 * 2**30), gt=0)
    expansion: int = Field(default=200, gt=0, description="Unpacked size over the file's size.")
    rows: int = Field(default=100_000_000, gt=0)
    columns: int = Field(default=10_000, gt=0)


def limits_in_force() -> Limits:
    """Those of the environment. They are kept, as building them is as slow as a read."""
    return _limits_for(tuple(os.environ.get(_PREFIX + n.upper()) for n in Limits.model_fields))


@functools.cache
def _limits_for(_variables: tuple[str | None, ...]) -> Limits:
    try:
        return Limits()
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{_PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None


class Budget:
    """Refuses one file as soon as it is known to be past a limit, before the memory is taken."""

    def __init__(self, limits: Limits, file_bytes: int) -> None:
        self.limits = limits
        self._file_bytes = file_bytes
        self._spent = 0
        if file_bytes > limits.bytes:
            raise _past(f"has {_size(file_bytes)}", "bytes", _size(limits.bytes))

    def check_rows(self, rows: int) -> None:
        if rows > self.limits.rows:
            raise _past("has too many rows", "rows", f"{self.limits.rows:,}")

    def check_columns(self, columns: int) -> None:
        if columns > self.limits.columns:
            raise _past("has too many columns", "columns", f"{self.limits.columns:,}")

    def check_unpacked(self, size: int) -> None:
        if size > self.limits.unpacked_bytes:
            limit = _size(self.limits.unpacked_bytes)
            raise _past("is too large when unpacked", "unpacked_bytes", limit)
        if size > max(_ANY_EXPANSION_BYTES, self.limits.expansion * self._file_bytes):
            fact = f"unpacks from {_size(self._file_bytes)} to at least {_size(size)}"
            raise _past(fact, "expansion", f"{self.limits.expansion} times")

    def spend(self, size: int) -> None:
        """Account for bytes that are about to be unpacked and kept."""
        self._spent += max(size, 0)
        self.check_unpacked(self._spent)


def _past(fact: str, name: str, limit: str) -> TooLarge:
    return TooLarge(
        f"The file {fact}: the limit is {limit}. Send fewer events or columns at a time, or raise "
        f"{_PREFIX}{name.upper()}."
    )


def _size(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
