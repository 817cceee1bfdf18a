"""The first administrator's token, so that an installation is never open to all."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts import tokens
from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.accounts.schemas import NewToken
from shiftwatch_backend.accounts.tables import Token
from shiftwatch_backend.config import Config
from shiftwatch_backend.database.base import utcnow

PRESET = "SHIFTWATCH_ADMIN_TOKEN"
_FIRST_START_LOCK = 0x5377_6175


def ensure_administrator(session: Session, config: Config) -> str | None:
    """Returns what to print. A preset token is never printed: the output may go to a log."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(_FIRST_START_LOCK)))
    first = NewToken(name="admin", role=Role.ADMINISTRATOR)
    if config.admin_token is not None:
        known = tokens.find(session, config.admin_token)
        if known is None:
            replaced = update(Token).where(Token.created_by == PRESET, tokens.unrevoked())
            session.execute(replaced.values(revoked_at=utcnow()))
            tokens.issue(session, first, PRESET, config.admin_token)
        elif not tokens.is_live(known):
            return f"The token in {PRESET} has been revoked. Set a new one, or unset it."
        return f"Sign in at {config.public_url}/auth/link?token=... with the token in {PRESET}."
    if session.scalar(select(Token.id).limit(1)) is not None:
        return "For a new sign-in link, run: shiftwatch tokens add NAME --role administrator"
    issued = tokens.issue(session, first, "first start")
    return (
        f"Sign in as the administrator:\n\n    {issued.link}\n\n"
        f"For scripts (the token is shown only this once):\n\n"
        f"    export SHIFTWATCH_URL={config.public_url} SHIFTWATCH_TOKEN={issued.token}\n"
    )
