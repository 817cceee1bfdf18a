"""`shiftwatch users` and `shiftwatch tokens` work on the database, so they need no token."""

import sys
from datetime import timedelta
from typing import Annotated

import typer
from sqlalchemy import select

from shiftwatch.commands.installation import opened
from shiftwatch_backend.accounts import tokens, users
from shiftwatch_backend.accounts.passwords import hash_password
from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.accounts.schemas import NewToken, NewUser, UserChange
from shiftwatch_backend.accounts.tables import Token, User
from shiftwatch_backend.database.base import utcnow

users_command = typer.Typer(no_args_is_help=True, help="Manage users, on the server's machine.")
tokens_command = typer.Typer(no_args_is_help=True, help="Manage tokens, on the server's machine.")

RoleOption = Annotated[Role, typer.Option(help="What it may do.")]


@users_command.command("add")
def add_user(name: str, role: RoleOption) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    with opened() as service:
        new = NewUser(name=name, role=role, password=_ask_password())
        password_hash = hash_password(new.password)
        with service.writing() as session:
            users.add(session, new.name, new.role, password_hash)


@users_command.command("password")
def set_password(name: str) -> None:
    """Give a user a new password, and sign them out everywhere."""
    with opened() as service:
        password_hash = hash_password(str(UserChange(password=_ask_password()).password))
        with service.writing() as session:
            users.change(session, users.named(session, name), None, password_hash)


@users_command.command("remove")
def remove_user(name: str) -> None:
    """Remove a user."""
    with opened() as service, service.writing() as session:
        session.delete(users.named(session, name))


@users_command.command("list")
def list_users() -> None:
    """Print each user's name and role."""
    with opened() as service, service.reading() as session:
        for user in session.scalars(select(User).order_by(User.name)):
            typer.echo(f"{user.name}\t{user.role}")


@tokens_command.command("add")
def add_token(
    name: str,
    role: RoleOption,
    monitor: Annotated[
        list[str] | None, typer.Option(help="A monitor that an uploader reaches. Repeat for more.")
    ] = None,
    days: Annotated[int | None, typer.Option(min=1, max=36_500, help="Its lifetime.")] = None,
) -> None:
    """Print a new token. Its sign-in link goes to standard error."""
    with opened() as service, service.writing() as session:
        expires_at = None if days is None else utcnow() + timedelta(days=days)
        new = NewToken(name=name, role=role, monitors=monitor, expires_at=expires_at)
        issued = tokens.issue(session, new, "command line")
    typer.echo(issued.token)
    if issued.link:
        typer.echo(f"To sign a browser in: {issued.link}", err=True)


@tokens_command.command("revoke")
def revoke_token(token_id: Annotated[int, typer.Argument(metavar="ID", min=1, max=2**62)]) -> None:
    """Revoke a token, and sign out the browsers that it signed in."""
    with opened() as service, service.writing() as session:
        tokens.revoke(session, token_id)


@tokens_command.command("list")
def list_tokens() -> None:
    """Print each token's id, name, role and monitors."""
    with opened() as service, service.reading() as session:
        for token in session.scalars(select(Token).where(tokens.unrevoked()).order_by(Token.id)):
            typer.echo(f"{token.id}\t{token.name}\t{token.role}\t{','.join(token.monitors or ())}")


def _ask_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
