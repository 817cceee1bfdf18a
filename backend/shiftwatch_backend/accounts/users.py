"""Adding, changing and removing users. Hash a password before the transaction: it is slow."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.accounts.tables import SignIn, User
from shiftwatch_backend.database.connection import upsert
from shiftwatch_backend.errors import Conflict, NotFound


def named(session: Session, name: str) -> User:
    user = session.scalar(select(User).where(User.name == name))
    if user is None:
        raise NotFound(f"There is no user '{name}'. List the users to see their names.")
    return user


def add(session: Session, name: str, role: Role, password_hash: str) -> User:
    insert = upsert(session, User).values(name=name, role=role, password_hash=password_hash)
    if session.scalar(insert.on_conflict_do_nothing().returning(User.id)) is None:
        raise Conflict(f"There is already a user '{name}'. Choose another name.")
    return named(session, name)


def change(session: Session, user: User, role: Role | None, password_hash: str | None) -> None:
    """A new password signs the user out everywhere."""
    if user.single_sign_on:
        raise Conflict(
            f"'{user.name}' uses single sign-on. Change their groups or password at the provider."
        )
    user.role = role or user.role
    if password_hash is not None:
        user.password_hash = password_hash
        session.execute(delete(SignIn).where(SignIn.user_id == user.id))
