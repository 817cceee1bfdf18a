"""Webhooks, accounts, the state of the installation, and the API's documentation."""

from collections import defaultdict

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from shiftwatch_frontend.figures.style import Json
from shiftwatch_frontend.pages.page import Page
from shiftwatch_frontend.schema import type_words

router = APIRouter()


@router.get("/setup/webhooks")
async def webhooks(page: Page) -> Response:
    return await page.render(
        "setup/webhooks.html",
        webhooks=await page.all("webhooks"),
        monitors=await page.all("monitors"),
    )


@router.get("/setup/webhooks/{webhook_id}")
async def webhook(page: Page, webhook_id: str, after: str | None = None) -> Response:
    return await page.render(
        "setup/webhook.html",
        hook=await page.get("webhooks", webhook_id),
        deliveries=await page.get("webhooks", webhook_id, "deliveries", after=after, limit=50),
        monitors=await page.all("monitors"),
    )


@router.get("/setup/users")
async def users(page: Page) -> Response:
    return await page.render("setup/users.html", users=await page.all("users"))


@router.get("/setup/tokens")
async def tokens(page: Page) -> Response:
    return await page.render(
        "setup/tokens.html", tokens=await page.all("tokens"), monitors=await page.all("monitors")
    )


@router.get("/account")
async def account(page: Page) -> Response:
    return await page.render("account.html")


@router.get("/system")
async def system(page: Page) -> Response:
    return await page.render("system.html", system=await page.get("system"))


@router.get("/docs")
async def api_documentation(page: Page) -> Response:
    document = await run_in_threadpool(page.request.app.openapi)
    groups: dict[str, list[tuple[str, str, Json]]] = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            groups[operation.get("tags", ["other"])[0]].append((method, path, operation))
    return await page.render(
        "setup/api.html",
        groups=groups,
        schemas=document["components"]["schemas"],
        type_words=type_words,
    )
