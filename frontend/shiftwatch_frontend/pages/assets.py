"""Styles and scripts. All come from the installation: control rooms have no internet."""

import functools
import gzip
import hashlib
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles
from plotly.offline import get_plotlyjs

from shiftwatch_frontend.rendering import STATIC

router = APIRouter()
_files = StaticFiles(directory=STATIC)
_FOR_GOOD = "max-age=31536000, immutable"

VERSION = hashlib.sha256(
    version("plotly").encode() + b"".join(path.read_bytes() for path in sorted(STATIC.rglob("*.*")))
).hexdigest()[:12]
"""Part of every asset's address, so that a browser never needs to ask for one twice."""


@functools.cache
def _packed_plotly() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), compresslevel=4)


@router.get("/static/plotly.js")
def plotly(request: Request) -> Response:
    headers = {"Cache-Control": _FOR_GOOD, "Vary": "Accept-Encoding"}
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return Response(get_plotlyjs(), headers=headers, media_type="text/javascript")
    headers["Content-Encoding"] = "gzip"
    return Response(_packed_plotly(), headers=headers, media_type="text/javascript")


@router.get("/static/{path:path}")
async def static(path: str, request: Request) -> Response:
    wanted, _, name = path.partition("/")
    response = await _files.get_response(name, request.scope)
    # During an upgrade a server of the other version may answer.
    response.headers["Cache-Control"] = _FOR_GOOD if wanted == VERSION else "no-store"
    return response
