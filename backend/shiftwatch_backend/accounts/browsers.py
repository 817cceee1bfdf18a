"""Signed-in browsers: their cookie, and their protection from other sites."""

from datetime import timedelta
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.accounts.tables import SignIn, Token, User
from shiftwatch_backend.accounts.tokens import digest, new_secret
from shiftwatch_backend.config import Config
from shiftwatch_backend.database.base import utcnow

# Browsers share cookies between ports, so each port adds its number: a demo beside the real
# service then signs nobody out.
COOKIE = "shiftwatch_session_"
LONGEST_COOKIE = timedelta(days=400)  # All that browsers allow. The database decides the end.


def sign_in(session: Session, request: Request, response: Response, who: User | Token) -> None:
    """A viewer's token makes a wall display, which stays signed in until the token ends."""
    now, secret = utcnow(), new_secret()
    session.execute(delete(SignIn).where(SignIn.expires_at < now))
    sign_out(session, request)
    row = SignIn(digest=digest(secret))
    if isinstance(who, User):
        row.user_id, who.signed_in_at = who.id, now
    else:
        row.token_id, who.used_at = who.id, now
    if isinstance(who, User) or who.role is not Role.VIEWER:
        row.expires_at = now + timedelta(days=_config(request).sign_in_days)
    session.add(row)
    set_cookie(request, response, _cookie_name(request), secret, LONGEST_COOKIE)


def sign_out(session: Session, request: Request) -> None:
    session.execute(delete(SignIn).where(SignIn.digest.in_(_cookies(request))))


def find(session: Session, request: Request) -> SignIn | None:
    found = session.scalar(select(SignIn).where(SignIn.digest.in_(_cookies(request))))
    return found if found and (found.expires_at is None or found.expires_at > utcnow()) else None


def renew_cookie(request: Request, response: Response, signed_in: SignIn) -> None:
    secret = _cookies(request)[signed_in.digest]
    set_cookie(request, response, _cookie_name(request), secret, LONGEST_COOKIE)


def set_cookie(request: Request, response: Response, name: str, value: str, age: timedelta) -> None:
    response.set_cookie(
        name,
        value,
        max_age=int(age.total_seconds()),
        path=request.scope["root_path"] or "/",
        secure=_config(request).public_url.startswith("https:") or request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )


def refuse_other_sites(request: Request) -> None:
    """SameSite alone would trust every other host of the laboratory, and every other port.

    Browsers send Sec-Fetch-Site over HTTPS and to loopback, and Origin otherwise. A request with
    neither comes from no browser, so its cookie is its sender's own.
    """
    if request.method in ("GET", "HEAD"):
        return
    if site := request.headers.get("sec-fetch-site"):
        own = site in ("same-origin", "none")
    elif origin := request.headers.get("origin"):
        hosts = (request.headers.get("host"), urlsplit(_config(request).public_url).netloc)
        own = origin.partition("://")[2] in hosts
    else:
        own = True
    if not own:
        raise HTTPException(
            403,
            "This request came from another site. Use Shiftwatch's own pages, or a token. "
            "Behind a proxy, set SHIFTWATCH_PUBLIC_URL to the address that browsers use.",
        )


def own_page(request: Request, path: str) -> str:
    """Where to go after signing in: `path`, with or without the prefix, but never another site."""
    prefix: str = request.scope["root_path"]
    if not path.startswith("/") or path[1:2] in ("/", "\\") or not path.isprintable():
        path = "/"
    return path if path.startswith(f"{prefix}/") else prefix + path


def _cookies(request: Request) -> dict[str, str]:
    secrets = (value for name, value in request.cookies.items() if name.startswith(COOKIE))
    return {digest(secret): secret for secret in secrets}


def _cookie_name(request: Request) -> str:
    return f"{COOKIE}{request.url.port or 0}"


def _config(request: Request) -> Config:
    config: Config = request.app.state.config
    return config
