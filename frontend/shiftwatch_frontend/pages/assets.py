"""Styles and scripts. All come from the installation: control rooms have no internet."""

import functools
import gzip

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles
from plotly.offline import get_plotlyjs

from shiftwatch_frontend.rendering import STATIC

router = APIRouter()
_files = StaticFiles(directory=STATIC)


@functools.cache
def _packed_plotly() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), compresslevel=4)


@router.get("/static/plotly.js")
def plotly(request: Request) -> Response:
    # Pages ask for it with its version in the query, so it can be kept for good.
    headers = {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return Response(get_plotlyjs(), headers=headers, media_type="text/javascript")
    headers["Content-Encoding"] = "gzip"
    return Response(_packed_plotly(), headers=headers, media_type="text/javascript")


@router.get("/static/{path:path}")
async def static(path: str, request: Request) -> Response:
    response = await _files.get_response(path, request.scope)
    response.headers["Cache-Control"] = "no-cache"
    return response
