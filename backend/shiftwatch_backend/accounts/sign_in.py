"""Signing a browser in and out, with a password or a link."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from shiftwatch_backend.accounts import browsers, passwords, tokens, users
from shiftwatch_backend.accounts.access import Anyone, Role, Viewer, live_token, unknown_caller
from shiftwatch_backend.accounts.schemas import Credentials, Me, PasswordChange, SignInMethods
from shiftwatch_backend.accounts.tables import User
from shiftwatch_backend.api.common import Services
from shiftwatch_backend.errors import Conflict

router = APIRouter(tags=["accounts"])


async def _address(request: Request) -> str:
    return request.client.host if request.client else ""


Address = Annotated[str, Depends(_address)]


@router.get("/api/me")
def me(caller: Anyone, service: Services) -> Me:
    """The caller's name and role."""
    with service.reading() as session:
        user = session.get(User, caller.user_id) if caller.user_id else None
    return Me(
        name=caller.name,
        role=caller.role,
        monitors=None if caller.monitors is None else sorted(caller.monitors),
        has_password=user is not None and not user.single_sign_on,
    )


@router.put("/api/me/password", status_code=204)
def change_password(
    caller: Viewer,
    service: Services,
    change: PasswordChange,
    address: Address,
    request: Request,
    response: Response,
) -> None:
    """Change one's own password, and sign out all other browsers."""
    if caller.user_id is None:
        raise Conflict("A token has no password. Sign in as a user to change yours.")
    if passwords.verify(service, caller.name, change.current_password, address) is None:
        raise HTTPException(403, "The current password is wrong.")
    password_hash = passwords.hash_password(change.password)
    with service.writing() as session:
        user = users.named(session, caller.name)
        users.change(session, user, None, password_hash)
        browsers.sign_in(session, request, response, user)


@router.get("/api/session/methods")
async def sign_in_methods(service: Services) -> SignInMethods:
    """Whether single sign-on is offered. Needs no token."""
    return SignInMethods(oidc=service.config.oidc_issuer is not None)


@router.post("/api/session", dependencies=[Depends(browsers.refuse_other_sites)])
def sign_in(
    service: Services, given: Credentials, address: Address, request: Request, response: Response
) -> Me:
    """Sign a browser in with a password. Needs no token."""
    user = passwords.verify(service, given.name.strip(), given.password, address)
    if user is None:
        raise unknown_caller("The name or the password is wrong.")
    with service.writing() as session:
        browsers.sign_in(session, request, response, users.named(session, user.name))
    return Me(name=user.name, role=user.role, monitors=None, has_password=True)


@router.delete("/api/session", status_code=204)
def sign_out(_: Viewer, service: Services, request: Request) -> None:
    """Sign this browser out."""
    with service.writing() as session:
        browsers.sign_out(session, request)


@router.get("/auth/link", include_in_schema=False)
def follow_link(service: Services, request: Request, token: str = "", next: str = "/") -> Response:
    """Trade a token for a cookie, and take the token out of the address bar."""
    response = RedirectResponse(browsers.own_page(request, next), 303)
    with service.writing() as session:
        found = live_token(tokens.find(session, token))
        if found.role is Role.UPLOADER:
            raise HTTPException(403, "An upload token cannot sign a browser in. Use a viewer's.")
        browsers.sign_in(session, request, response, found)
    return response
