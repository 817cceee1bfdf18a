"""Walks every route of the whole application, pages included.

A new route needs a viewer to read and an expert to change, unless it is listed here.
"""

import re

import pytest
from fastapi.routing import iter_route_contexts

from shiftwatch.server import create_app
from shiftwatch_backend.accounts.roles import Role
from tests.support.inprocess import open_api, visitor
from tests.support.service import ok

PUBLIC = {
    "GET /healthz",
    "GET /readyz",
    "GET /sign-in",
    "GET /auth/link",
    "GET /api/session/methods",
    "POST /api/session",
    "GET /static/plotly.js",
    "GET /static/{path:path}",
}
OTHER_ROLES = {
    r"\w+ /(api|setup)/(users|tokens|webhooks|deliveries).*": Role.ADMINISTRATOR,
    r"POST /api/alarms/{id}/(acknowledge|comments|shelve|unshelve)": Role.SHIFTER,
    r"POST /api/(pause|resume|batches/{batch_id}/retry|run-comparisons)": Role.SHIFTER,
    r"\w+ /api/independence": Role.SHIFTER,
    r"POST /api/thresholds|PUT /api/me/password|DELETE /api/session": Role.VIEWER,
}
FOR_UPLOAD_TOKENS = {
    "GET /api/me",
    "GET /api/batches/{batch_id}",
    "GET /api/monitors/{monitor}",
    "POST /api/monitors/{monitor}/batches",
    "POST /api/pause",
    "POST /api/resume",
}
ENDLESS = "GET /api/events"


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    with open_api(tmp_path_factory.mktemp("routes"), create_app) as client:
        yield client


@pytest.fixture(scope="module")
def routes(admin):
    found = [
        f"{method} {route.path}"
        for route in iter_route_contexts(admin.app.routes)
        for method in route.methods
        if method != "HEAD"
    ]
    assert {"GET /", "GET /metrics", ENDLESS} | PUBLIC | FOR_UPLOAD_TOKENS <= set(found)
    return [route for route in found if route not in PUBLIC]


def needed_role(route):
    listed = (role for pattern, role in OTHER_ROLES.items() if re.fullmatch(pattern, route))
    return next(listed, Role.VIEWER if route.startswith("GET") else Role.EXPERT)


def call(client, route):
    method, path = route.split()
    return client.request(method, re.sub(r"{.*?}", "999", path))


def is_sent_to_sign_in(response):
    return response.status_code == 401 or (
        response.status_code == 303 and response.headers["location"].startswith("/sign-in?")
    )


def client_with(admin, role, **fields):
    token = ok(admin.post("/api/tokens", json={"name": role, "role": role, **fields}))["token"]
    return visitor(admin.app, token)


@pytest.mark.parametrize("token", [None, "sw_unknown"])
def test_every_route_refuses_a_caller_without_a_valid_token(admin, routes, token):
    stranger = visitor(admin.app, token)
    assert [route for route in routes if not is_sent_to_sign_in(call(stranger, route))] == []


@pytest.mark.parametrize("role", [role for role in Role if role is not Role.UPLOADER])
def test_every_route_refuses_too_low_a_role_and_no_other(admin, routes, role):
    client = client_with(admin, role)
    refused = {r for r in routes if r != ENDLESS and call(client, r).status_code in (401, 403)}
    assert refused == {route for route in routes if needed_role(route).rank > role.rank}


def test_upload_token_reaches_only_what_a_daq_needs(admin, routes):
    client = client_with(admin, Role.UPLOADER, monitors=["999"])
    assert {r for r in routes if call(client, r).status_code != 403} == FOR_UPLOAD_TOKENS


def test_upload_token_reaches_no_other_monitor(admin, routes):
    client = client_with(admin, Role.UPLOADER, monitors=["another"])
    assert {call(client, route).status_code for route in routes if "{monitor}" in route} == {403}


def test_every_change_is_refused_when_another_site_asks_for_it(admin, routes):
    browser = visitor(admin.app)
    browser.get("/auth/link", params={"token": admin.headers["Authorization"].split()[1]})
    ok(browser.get("/api/me"))
    browser.headers["Sec-Fetch-Site"] = "same-site"
    assert {call(browser, r).status_code for r in routes if not r.startswith("GET")} == {403}
