"""Refusals. Each message names the thing, the cause and the remedy."""

import errno

from sqlalchemy.exc import OperationalError

from shiftwatch_stats.errors import InputError


class Refusal(Exception):
    """A request that cannot be met; the API answers with `status` and the message as `detail`."""

    status = 400


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Gone(Refusal):
    status = 410


class Busy(Refusal):
    status = 429


class DiskFull(Refusal):
    status = 507


class CannotStart(InputError):
    """The installation cannot be opened as it is configured."""


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, OperationalError):
        return "disk is full" in str(error.orig) or getattr(error.orig, "sqlstate", "") == "53100"
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
