import re
from datetime import timedelta

import pytest
from sqlalchemy import update

from shiftwatch_backend.accounts.first_start import ensure_administrator
from shiftwatch_backend.accounts.tables import SignIn, Token
from shiftwatch_backend.database.base import utcnow
from tests.support.inprocess import ADMIN_TOKEN, open_api, visitor
from tests.support.service import ok


def issue(admin, role, **fields):
    return ok(admin.post("/api/tokens", json={"name": role, "role": role, **fields}))


def change_rows(admin, statement):
    with admin.app.state.service.writing() as session:
        session.execute(statement)


def start_again(admin, **config):
    service = admin.app.state.service
    with service.writing() as session:
        return ensure_administrator(session, service.config.model_copy(update=config))


def test_token_works_until_it_is_revoked(admin_on_each_database):
    admin = admin_on_each_database
    issued = issue(admin, "shifter")
    script, browser = visitor(admin.app, issued["token"]), visitor(admin.app)
    browser.get(issued["link"])
    assert ok(script.get("/api/me"))["role"] == "shifter"
    assert ok(admin.get("/api/tokens"))["items"][-1]["used_at"] is not None

    ok(admin.delete(f"/api/tokens/{issued['id']}"))

    assert "revoked" in script.get("/api/me").json()["detail"]
    assert browser.get("http://127.0.0.1:8000/api/me").json() == script.get("/api/me").json()
    assert [token["name"] for token in ok(admin.get("/api/tokens"))["items"]] == ["admin"]


def test_expired_token_is_refused(admin):
    issued = issue(admin, "viewer", expires_at=(utcnow() + timedelta(days=1)).isoformat())
    ok(visitor(admin.app, issued["token"]).get("/api/me"))
    change_rows(admin, update(Token).filter_by(id=issued["id"]).values(expires_at=utcnow()))
    assert visitor(admin.app, issued["token"]).get("/api/me").status_code == 401


def test_no_secret_is_stored_or_listed(admin, tmp_path):
    token = issue(admin, "viewer")["token"]
    password = "a long password"
    ok(admin.post("/api/users", json={"name": "ada", "role": "viewer", "password": password}))
    browser = visitor(admin.app)
    browser.post("/api/session", json={"name": password, "password": "typed one field early"})
    ok(browser.post("/api/session", json={"name": "ada", "password": password}))

    seen = b"".join(file.read_bytes() for file in (tmp_path / "data").glob("shiftwatch.sqlite*"))
    seen += admin.get("/api/tokens").content + admin.get("/api/users").content
    assert b"$argon2id$" in seen
    for secret in (token, password, ADMIN_TOKEN, *browser.cookies.values()):
        assert secret.encode() not in seen


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"role": "uploader"}, "named monitors"),
        ({"role": "expert", "monitors": ["muon"]}, "Only the role uploader"),
        ({"role": "viewer", "expires_at": "2020-01-01T00:00:00Z"}, "in the past"),
        ({"role": "uploader", "monitor": "muon"}, "monitor"),
    ],
)
def test_token_that_would_not_do_what_was_asked_is_refused(admin, fields, cause):
    response = admin.post("/api/tokens", json={"name": "daq", **fields})
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_upload_token_cannot_sign_a_browser_in(admin):
    issued = issue(admin, "uploader", monitors=["muon"])
    assert issued["link"] is None
    response = visitor(admin.app).get("/auth/link", params={"token": issued["token"]})
    assert response.status_code == 403


def test_only_a_wall_display_stays_signed_in(admin, monkeypatch):
    wall, desk = visitor(admin.app), visitor(admin.app)
    wall.get("/auth/link", params={"token": issue(admin, "viewer")["token"]})
    desk.get("/auth/link", params={"token": issue(admin, "expert")["token"]})
    ok(desk.get("/api/me"))

    next_year = utcnow() + timedelta(days=365)
    monkeypatch.setattr("shiftwatch_backend.accounts.browsers.utcnow", lambda: next_year)

    assert ok(wall.get("/api/me"))["role"] == "viewer"
    assert desk.get("/api/me").status_code == 401


def test_wall_display_has_its_cookie_renewed_before_the_browser_drops_it(admin):
    wall = visitor(admin.app)
    wall.get("/auth/link", params={"token": issue(admin, "viewer")["token"]})
    assert "set-cookie" not in wall.get("/api/me").headers
    change_rows(admin, update(SignIn).values(renewed_at=utcnow() - timedelta(days=1)))
    assert f"Max-Age={400 * 86400}" in wall.get("/api/me").headers["set-cookie"]


@pytest.mark.parametrize(
    ("asked", "reached"),
    [
        ("/monitors/muon?run=7", "/monitors/muon?run=7"),
        ("https://elsewhere.example/", "/"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("/\t/elsewhere.example", "/"),
    ],
)
def test_link_leads_only_to_own_pages(admin, asked, reached):
    response = visitor(admin.app).get("/auth/link", params={"token": ADMIN_TOKEN, "next": asked})
    assert response.headers["location"] == reached


def test_new_preset_token_replaces_the_old_one(admin):
    assert "another-preset" not in start_again(admin, admin_token="another-preset")
    assert admin.get("/api/me").status_code == 401
    assert ok(visitor(admin.app, "another-preset").get("/api/me"))["role"] == "administrator"


def test_restart_does_not_revive_a_revoked_preset_token(admin):
    ok(admin.delete("/api/tokens/1"))
    assert "revoked" in start_again(admin)
    assert admin.get("/api/me").status_code == 401


def test_later_start_prints_no_token(tmp_path):
    with open_api(tmp_path, admin_token=None) as client:
        assert "shiftwatch tokens add" in start_again(client)


def test_first_start_prints_a_link_that_signs_in(start_service):
    service = start_service(admin_token=None)
    browser = service.client()
    assert browser.get("/api/monitors").status_code == 401
    link = re.search(r"http\S+/auth/link\S+", service.serve.output())[0]
    assert browser.get(link).headers["location"] == "/"
    assert ok(browser.get("/api/me"))["role"] == "administrator"
