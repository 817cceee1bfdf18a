"""Tokens: long random secrets, of which only a digest is kept."""

import hashlib
import secrets
from urllib.parse import urlencode

from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts.roles import Caller, Role
from shiftwatch_backend.accounts.schemas import IssuedToken, NewToken, TokenOut
from shiftwatch_backend.accounts.tables import Token
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.service import service_of

# Built once: every upload runs it.
_BY_DIGEST = select(Token).where(Token.digest == bindparam("digest"))


def new_secret() -> str:
    # The prefix lets secret scanners recognise a token that has strayed into a repository.
    return f"sw_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def is_live(token: Token) -> bool:
    return token.revoked_at is None and (token.expires_at is None or token.expires_at > utcnow())


def unrevoked() -> ColumnElement[bool]:
    return Token.revoked_at.is_(None)


def find(session: Session, secret: str) -> Token | None:
    return session.scalar(_BY_DIGEST, {"digest": digest(secret)})


def issue(session: Session, new: NewToken, by: str, secret: str | None = None) -> IssuedToken:
    secret = secret or new_secret()
    token = Token(**new.model_dump(), digest=digest(secret), created_by=by)
    session.add(token)
    session.flush()
    link = f"{service_of(session).config.public_url}/auth/link?{urlencode({'token': secret})}"
    return IssuedToken(
        **dict(TokenOut.model_validate(token)),
        token=secret,
        link=None if new.role is Role.UPLOADER else link,
    )


def revoke(session: Session, token_id: int) -> None:
    token = session.get(Token, token_id)
    if token is None:
        raise NotFound(f"There is no token {token_id}. List the tokens to find its id.")
    token.revoked_at = token.revoked_at or utcnow()


def caller_of(token: Token) -> Caller:
    monitors = None if token.monitors is None else frozenset(token.monitors)
    return Caller(token.name, token.role, monitors)
