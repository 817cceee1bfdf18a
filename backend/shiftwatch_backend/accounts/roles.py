"""Roles, and the caller of a request."""

from dataclasses import dataclass
from enum import StrEnum

from fastapi import HTTPException


class Role(StrEnum):
    """From viewer on, each role may do all that the one before it may."""

    UPLOADER = "uploader"
    VIEWER = "viewer"
    SHIFTER = "shifter"
    EXPERT = "expert"
    ADMINISTRATOR = "administrator"

    @property
    def rank(self) -> int:
        return list(Role).index(self)


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    monitors: frozenset[str] | None = None
    """The only monitors that an upload token reaches. None for everyone else."""
    user_id: int | None = None
    """None for a token, and for a browser that a token signed in."""

    def may(self, role: Role) -> bool:
        return self.role.rank >= role.rank

    def require_monitor(self, monitor: str) -> None:
        if self.monitors is not None and monitor not in self.monitors:
            raise HTTPException(
                403,
                f"The upload token '{self.name}' is limited to {', '.join(sorted(self.monitors))}. "
                "Ask an administrator for a token that names this monitor.",
            )
