"""Secrets are never stored: only a password's Argon2 hash, and a token's or cookie's digest."""

from datetime import datetime

from sqlalchemy import Enum, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json, utcnow

_ROLE = Enum(Role, native_enum=False, length=20)


class User(Base):
    """A person, who has either a password or an identity at the single sign-on provider."""

    __tablename__ = "users"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role] = mapped_column(_ROLE)
    password_hash: Mapped[str | None]
    identity: Mapped[str | None] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    signed_in_at: Mapped[datetime | None]

    @property
    def single_sign_on(self) -> bool:
        return self.identity is not None


class Token(Base):
    """A revoked token keeps its row, so that presetting it again cannot revive it."""

    __tablename__ = "tokens"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    role: Mapped[Role] = mapped_column(_ROLE)
    monitors: Mapped[list[str] | None] = mapped_column(Json(list[str]))
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    created_by: Mapped[str]
    expires_at: Mapped[datetime | None]
    used_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class SignIn(Base):
    """A browser that a user or a token has signed in."""

    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    token_id: Mapped[int | None] = mapped_column(ForeignKey("tokens.id", ondelete="CASCADE"))
    renewed_at: Mapped[datetime] = mapped_column(default=utcnow)
    expires_at: Mapped[datetime | None]
    """Null for a wall display."""


class Guess(Base):
    """A recent password that was wrong, or is still being checked."""

    __tablename__ = "password_guesses"

    id: Mapped[int] = mapped_column(primary_key=True)
    name_digest: Mapped[str]
    """People type their password into the name field."""
    address: Mapped[str]
    made_at: Mapped[datetime] = mapped_column(default=utcnow)
