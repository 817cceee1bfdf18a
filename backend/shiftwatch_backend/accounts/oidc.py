"""Single sign-on by OpenID Connect: the code flow, with PKCE. The provider decides the role."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlencode

import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from httpx2 import HTTPError
from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts import browsers
from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.accounts.tables import User
from shiftwatch_backend.accounts.tokens import digest
from shiftwatch_backend.config import Config
from shiftwatch_backend.service import Service

FLOW_COOKIE = "shiftwatch_sign_on"
FLOW_LIFE = timedelta(minutes=15)

log = structlog.get_logger()


def router_for(service: Service) -> APIRouter:
    config = service.config
    callback = f"{config.public_url}/auth/oidc/callback"
    provider = OAuth().register(
        "provider",
        client_id=config.oidc_client_id,
        client_secret=config.oidc_client_secret,
        server_metadata_url=f"{str(config.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": config.oidc_scopes, "code_challenge_method": "S256"},
    )
    router = APIRouter(include_in_schema=False)

    @router.get("/auth/oidc")
    async def leave_for_provider(request: Request, next: str = "/") -> Response:
        with _talking_to_provider():
            flow = await provider.create_authorization_url(callback)
        response = RedirectResponse(flow.pop("url"), 303)
        flow["next"] = browsers.own_page(request, next)
        browsers.set_cookie(request, response, FLOW_COOKIE, urlencode(flow), FLOW_LIFE)
        return response

    @router.get("/auth/oidc/callback")
    async def return_from_provider(
        request: Request, state: str = "", code: str = "", error: str = ""
    ) -> Response:
        flow = dict(parse_qsl(request.cookies.get(FLOW_COOKIE, "")))
        if not {"state", "nonce", "code_verifier", "next"} <= flow.keys() or not (
            secrets.compare_digest(digest(state), digest(flow["state"]))
        ):
            raise HTTPException(401, "This sign-on was not begun here, or took too long. Retry.")
        if error:
            raise HTTPException(401, f"The single sign-on provider refused: {error}.")
        with _talking_to_provider():
            grant = await provider.fetch_access_token(
                callback, code=code, code_verifier=flow["code_verifier"]
            )
            claims = await provider.parse_id_token(grant, nonce=flow["nonce"])
        if claims is None:
            raise HTTPException(401, "The provider sent no ID token. Ask for the scope 'openid'.")
        response = RedirectResponse(browsers.own_page(request, flow["next"]), 303)
        browsers.set_cookie(request, response, FLOW_COOKIE, "", timedelta(0))
        await run_in_threadpool(_admit, service, claims, request, response)
        return response

    return router


def role_of(claims: Mapping[str, Any], config: Config) -> Role | None:
    """The highest role that `oidc_roles` gives to any of the user's groups, or to `*`."""
    groups: Any = claims
    if config.oidc_claim in claims:
        groups = claims[config.oidc_claim]
    else:
        for key in config.oidc_claim.split("."):
            groups = groups.get(key) if isinstance(groups, Mapping) else None
    groups = ["*", *(groups if isinstance(groups, list) else [groups])]
    roles = [Role(role) for group, role in config.oidc_roles.items() if group in groups]
    return max(roles, key=lambda role: role.rank, default=None)


def _admit(
    service: Service, claims: Mapping[str, Any], request: Request, response: Response
) -> None:
    identity = f"{claims['iss']} {claims['sub']}"
    role = role_of(claims, service.config)
    with service.writing() as session:
        user = session.scalar(select(User).where(User.identity == identity))
        if role is not None:
            user = user or User(name=_free_name(session, claims, identity), identity=identity)
            user.role = role
            session.add(user)
            session.flush()
            browsers.sign_in(session, request, response, user)
            return
        if user is not None:
            session.delete(user)
    raise HTTPException(
        403, "None of your groups has a role here. Ask an administrator which group to join."
    )


def _free_name(session: Session, claims: Mapping[str, Any], identity: str) -> str:
    """Names come from the provider and prove nothing, so a taken name is never taken over."""
    wish = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    name = re.sub(r"[^\w .@-]", "_", wish)[:80].strip(" .@-") or "user"
    taken = session.scalar(select(User.id).where(User.name == name))
    return f"{name} ({digest(identity)[:8]})" if taken else name


@contextmanager
def _talking_to_provider() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        log.warning("single sign-on refused", error=error.error)
        raise HTTPException(401, f"Single sign-on failed: {error.error}. Try again.") from error
    except (HTTPError, ValueError) as error:
        log.warning("single sign-on provider unavailable", error=type(error).__name__)
        raise HTTPException(
            502, "The single sign-on provider does not answer. Try again, or use a password."
        ) from error
