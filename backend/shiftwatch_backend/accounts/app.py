"""Adds the accounts' routes to the application."""

from fastapi import FastAPI

from shiftwatch_backend.accounts import routes, sign_in


def install(app: FastAPI) -> None:
    app.include_router(routes.router, prefix="/api")
    app.include_router(sign_in.router)
    if app.state.config.oidc_issuer is not None:
        # Authlib is slow to import, and most installations start without it.
        from shiftwatch_backend.accounts import oidc

        app.include_router(oidc.router_for(app.state.service))
