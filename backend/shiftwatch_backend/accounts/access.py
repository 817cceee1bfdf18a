"""Who is calling, and whether they may. Every route takes one of the annotations at the end."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import Update, update
from sqlalchemy.exc import OperationalError

from shiftwatch_backend.accounts import browsers, tokens
from shiftwatch_backend.accounts.roles import Caller, Role
from shiftwatch_backend.accounts.tables import SignIn, Token, User
from shiftwatch_backend.api.common import Services
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import is_disk_full
from shiftwatch_backend.service import Service

__all__ = [
    "Administrator",
    "Anyone",
    "Caller",
    "Expert",
    "Reader",
    "Role",
    "RunControl",
    "Shifter",
    "Uploader",
    "Viewer",
]

_bearer = HTTPBearer(auto_error=False, scheme_name="token")


def identify(
    request: Request,
    response: Response,
    service: Services,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Caller:
    if bearer is not None:
        with service.reading() as session:
            token = tokens.find(session, bearer.credentials)
        return _token_caller(service, token)
    with service.reading() as session:
        signed_in = browsers.find(session, request)
        if signed_in is None:
            raise unknown_caller("Sign in, or send the header 'Authorization: Bearer TOKEN'.")
        browsers.refuse_other_sites(request)
        if signed_in.user_id is not None:
            user = session.get(User, signed_in.user_id)
            if user is None:
                raise unknown_caller("Your account has been removed. Ask an administrator.")
            return Caller(user.name, user.role, user_id=user.id)
        token = session.get(Token, signed_in.token_id)
    caller = _token_caller(service, token)
    if _an_hour_old(signed_in.renewed_at):
        browsers.renew_cookie(request, response, signed_in)
        _note(
            service, update(SignIn).filter_by(digest=signed_in.digest).values(renewed_at=utcnow())
        )
    return caller


def unknown_caller(reason: str) -> HTTPException:
    return HTTPException(401, reason, headers={"WWW-Authenticate": "Bearer"})


def live_token(token: Token | None) -> Token:
    if token is None or not tokens.is_live(token):
        raise unknown_caller(
            "The token is unknown, expired or revoked. Ask an administrator for a new one."
        )
    return token


def _token_caller(service: Service, found: Token | None) -> Caller:
    token = live_token(found)
    if _an_hour_old(token.used_at):
        _note(service, update(Token).filter_by(id=token.id).values(used_at=utcnow()))
    return tokens.caller_of(token)


def _an_hour_old(moment: datetime | None) -> bool:
    return moment is None or utcnow() - moment > timedelta(hours=1)


def _note(service: Service, use: Update) -> None:
    """A full disk must not keep the crew from reading."""
    try:
        with service.writing() as session:
            session.execute(use)
    except OperationalError as error:
        if not is_disk_full(error):
            raise


Anyone = Annotated[Caller, Depends(identify)]


@dataclass(frozen=True)
class Guard:
    """Admits `role` and above. Upload tokens, where admitted, must name the path's {monitor}."""

    role: Role
    upload_tokens: bool = False

    async def __call__(self, request: Request, caller: Anyone) -> Caller:
        request.state.caller = caller.name  # For the log.
        if self.upload_tokens and caller.role is Role.UPLOADER:
            if "monitor" in request.path_params:
                caller.require_monitor(request.path_params["monitor"])
        elif not caller.may(self.role):
            needed = f"the role {self.role}" + (" or an upload token" if self.upload_tokens else "")
            raise HTTPException(
                403,
                f"This needs {needed}, and '{caller.name}' has the role {caller.role}. "
                "Ask an administrator.",
            )
        return caller


Viewer = Annotated[Caller, Depends(Guard(Role.VIEWER))]
Shifter = Annotated[Caller, Depends(Guard(Role.SHIFTER))]
Expert = Annotated[Caller, Depends(Guard(Role.EXPERT))]
Administrator = Annotated[Caller, Depends(Guard(Role.ADMINISTRATOR))]

# These admit upload tokens too. Without {monitor} in its path, the route calls `require_monitor`.
Reader = Annotated[Caller, Depends(Guard(Role.VIEWER, upload_tokens=True))]
RunControl = Annotated[Caller, Depends(Guard(Role.SHIFTER, upload_tokens=True))]
Uploader = Annotated[Caller, Depends(Guard(Role.EXPERT, upload_tokens=True))]
