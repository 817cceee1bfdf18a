from concurrent.futures import ThreadPoolExecutor

import pytest

from shiftwatch_backend.accounts import passwords
from shiftwatch_backend.database.base import utcnow
from tests.support.inprocess import ADMIN_TOKEN, open_api, visitor
from tests.support.service import ok

PASSWORD = "drift tubes at dawn"


def add_user(admin, name="ada", role="shifter", password=PASSWORD):
    return admin.post("/api/users", json={"name": name, "role": role, "password": password})


def sign_in(browser, name="ada", password=PASSWORD, **options):
    return browser.post("/api/session", json={"name": name, "password": password}, **options)


def signed_in(admin, name="ada"):
    browser = visitor(admin.app)
    ok(sign_in(browser, name))
    return browser


def test_user_signs_in_and_out(admin_on_each_database):
    ok(add_user(admin_on_each_database))
    browser = signed_in(admin_on_each_database)
    assert ok(browser.get("/api/me")) == {
        "name": "ada",
        "role": "shifter",
        "monitors": None,
        "has_password": True,
    }
    ok(browser.delete("/api/session"))
    assert browser.get("/api/me").status_code == 401


def test_wrong_password_and_unknown_name_look_alike(admin):
    ok(add_user(admin))
    wrong = sign_in(visitor(admin.app), password="wrong")
    unknown = sign_in(visitor(admin.app), name="nobody")
    assert (wrong.status_code, wrong.json()) == (401, unknown.json())


def test_guessing_is_stopped_for_a_while_and_locks_nobody_else_out(admin, monkeypatch):
    ok(add_user(admin))
    guesser = visitor(admin.app, client=("192.0.2.1", 1))
    statuses = [sign_in(guesser, password="wrong").status_code for _ in range(6)]
    assert statuses == [401] * 5 + [429]
    assert sign_in(guesser).headers["retry-after"] == "600"
    ok(sign_in(visitor(admin.app, client=("192.0.2.2", 1))))

    later = utcnow() + passwords.GUESS_MEMORY
    monkeypatch.setattr(passwords, "utcnow", lambda: later)
    ok(sign_in(guesser))


@pytest.mark.parametrize(
    ("limit", "guess"),
    [
        ("MAX_FROM_ADDRESS", lambda i: (f"user{i}", "192.0.2.1")),
        ("MAX_FOR_NAME", lambda i: ("ada", f"192.0.2.{i}")),
    ],
)
def test_varying_the_name_or_the_address_does_not_escape_the_limit(
    admin, monkeypatch, limit, guess
):
    monkeypatch.setattr(passwords, limit, 2)
    statuses = [
        sign_in(visitor(admin.app, client=(address, 1)), name).status_code
        for name, address in map(guess, range(3))
    ]
    assert statuses == [401, 401, 429]


def test_simultaneous_guesses_do_not_outrun_the_limit(admin_on_each_database):
    app = admin_on_each_database.app
    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(lambda _: sign_in(visitor(app)).status_code, range(12)))
    assert statuses.count(429) >= 7


def test_new_role_and_removal_reach_an_open_browser(admin):
    ok(add_user(admin))
    browser = signed_in(admin)
    ok(admin.patch("/api/users/ada", json={"role": "viewer"}))
    assert ok(browser.get("/api/me"))["role"] == "viewer"
    ok(admin.delete("/api/users/ada"))
    assert browser.get("/api/me").status_code == 401


def test_changing_ones_password_signs_other_browsers_out(admin):
    ok(add_user(admin))
    here, forgotten = signed_in(admin), signed_in(admin)
    change = {"current_password": "wrong", "password": "a new long password"}
    assert here.put("/api/me/password", json=change).status_code == 403
    ok(here.put("/api/me/password", json=change | {"current_password": PASSWORD}))
    ok(here.get("/api/me"))
    assert forgotten.get("/api/me").status_code == 401
    assert sign_in(forgotten).status_code == 401
    ok(sign_in(forgotten, password=change["password"]))


def test_administrator_cannot_lock_themselves_out(admin):
    ok(add_user(admin, role="administrator"))
    browser = signed_in(admin)
    assert browser.patch("/api/users/ada", json={"role": "viewer"}).status_code == 409
    assert browser.delete("/api/users/ada").status_code == 409


def test_unusable_user_is_refused_with_the_cause(admin):
    ok(add_user(admin))
    assert "already a user" in add_user(admin).json()["detail"]
    assert "at least 10" in add_user(admin, "bob", password="short").json()["detail"]
    assert "Only a token" in add_user(admin, "bob", role="uploader").json()["detail"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, 201),
        ({"Origin": "http://testserver"}, 201),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://testserver:8080"}, 403),
        ({"Origin": "http://testserver.elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_cookie_counts_only_in_requests_from_own_pages(admin, headers, status):
    browser = visitor(admin.app)
    browser.get("/auth/link", params={"token": ADMIN_TOKEN})
    token = {"name": "wall", "role": "viewer"}
    assert browser.post("/api/tokens", json=token, headers=headers).status_code == status
    assert admin.post("/api/tokens", json=token, headers=headers).status_code == 201


def test_another_site_cannot_sign_a_browser_in(admin):
    response = sign_in(visitor(admin.app), headers={"Sec-Fetch-Site": "cross-site"})
    assert response.status_code == 403


def test_cookie_is_hidden_from_scripts_and_kept_to_the_public_address(tmp_path):
    with open_api(tmp_path, public_url="https://lab.example/dqm") as admin:
        response = visitor(admin.app).get("/dqm/auth/link", params={"token": ADMIN_TOKEN})
    attributes = set(response.headers["set-cookie"].split("; "))
    assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/dqm"} <= attributes
    assert response.headers["location"] == "/dqm/"
