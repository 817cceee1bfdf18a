"""Users and tokens, as administrators manage them."""

from fastapi import APIRouter
from sqlalchemy import select

from shiftwatch_backend.accounts import tokens, users
from shiftwatch_backend.accounts.access import Administrator, Caller, Role
from shiftwatch_backend.accounts.passwords import hash_password
from shiftwatch_backend.accounts.schemas import (
    IssuedToken,
    NewToken,
    NewUser,
    TokenOut,
    UserChange,
    UserOut,
)
from shiftwatch_backend.accounts.tables import Token, User
from shiftwatch_backend.api.common import After, Id, Limit, Name, Page, Services, split_page
from shiftwatch_backend.errors import Conflict

router = APIRouter(tags=["accounts"])


@router.get("/users")
def list_users(
    _: Administrator, service: Services, limit: Limit = 100, after: After = None
) -> Page[UserOut]:
    """Users, oldest first."""
    query = select(User).where(User.id > (after or 0)).order_by(User.id).limit(limit + 1)
    with service.reading() as session:
        rows, following = split_page(session.scalars(query).all(), limit, lambda user: user.id)
    return Page(items=[UserOut.model_validate(row) for row in rows], next=following)


@router.post("/users", status_code=201)
def add_user(_: Administrator, service: Services, new: NewUser) -> UserOut:
    """Add a user who signs in with a password."""
    password_hash = hash_password(new.password)
    with service.writing() as session:
        return UserOut.model_validate(users.add(session, new.name, new.role, password_hash))


@router.patch("/users/{name}")
def change_user(
    caller: Administrator, service: Services, name: Name, change: UserChange
) -> UserOut:
    """Change a role, or set a password, which signs the user out everywhere."""
    password_hash = hash_password(change.password) if change.password else None
    with service.writing() as session:
        user = users.named(session, name)
        if change.role not in (None, Role.ADMINISTRATOR):
            _refuse_own_account(caller, user)
        users.change(session, user, change.role, password_hash)
        return UserOut.model_validate(user)


@router.delete("/users/{name}", status_code=204)
def remove_user(caller: Administrator, service: Services, name: Name) -> None:
    """Remove a user and sign them out. Their name stays in the alarm log."""
    with service.writing() as session:
        user = users.named(session, name)
        _refuse_own_account(caller, user)
        session.delete(user)


@router.get("/tokens")
def list_tokens(
    _: Administrator, service: Services, limit: Limit = 100, after: After = None
) -> Page[TokenOut]:
    """Tokens that have not been revoked, oldest first, without their secrets."""
    query = select(Token).where(tokens.unrevoked(), Token.id > (after or 0)).order_by(Token.id)
    with service.reading() as session:
        found = session.scalars(query.limit(limit + 1)).all()
    rows, following = split_page(found, limit, lambda token: token.id)
    return Page(items=[TokenOut.model_validate(row) for row in rows], next=following)


@router.post("/tokens", status_code=201)
def issue_token(caller: Administrator, service: Services, new: NewToken) -> IssuedToken:
    """Issue a token. A viewer token's link makes a wall display that stays signed in."""
    with service.writing() as session:
        return tokens.issue(session, new, caller.name)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(_: Administrator, service: Services, token_id: Id) -> None:
    """Revoke a token at once, and sign out the browsers that it signed in."""
    with service.writing() as session:
        tokens.revoke(session, token_id)


def _refuse_own_account(caller: Caller, user: User) -> None:
    if caller.user_id == user.id:
        raise Conflict("You cannot demote or remove yourself. Ask another administrator.")
