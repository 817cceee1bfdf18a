"""What surrounds every page: signing in, and the status that each open tab keeps asking for."""

from fastapi import APIRouter, Response

from shiftwatch_frontend.pages.page import Page, PublicPage

router = APIRouter()


@router.get("/frame")
async def frame(page: Page) -> Response:
    return await page.render("base.html")


@router.get("/sign-in")
async def sign_in(page: PublicPage, next: str = "/") -> Response:
    # "./" keeps the way back inside this site, whatever `next` holds.
    back = "./" + next.lstrip("/\\")
    methods = await page.get("session", "methods")
    return await page.render("sign_in.html", methods=methods, back=back)
