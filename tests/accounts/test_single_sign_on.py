import threading

import pytest
from pydantic import ValidationError

from shiftwatch_backend.accounts.oidc import role_of
from shiftwatch_backend.config import Config
from tests.accounts.provider import CLIENT_SECRET, Provider, new_key
from tests.support.inprocess import open_api, visitor
from tests.support.service import ok

ROLES = {"dqm-shifters": "shifter", "dqm-experts": "expert"}


@pytest.fixture
def provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.claims = {"sub": "17", "preferred_username": "ada", "groups": ["dqm-shifters"]}
        yield server
        server.shutdown()


@pytest.fixture
def admin(tmp_path, provider):
    with open_api(
        tmp_path,
        public_url="http://testserver",
        oidc_issuer=provider.url,
        oidc_client_secret=CLIENT_SECRET,
        oidc_roles=ROLES,
    ) as client:
        yield client


def callback_for(browser, provider):
    departure = browser.get("/auth/oidc", params={"next": "/alarms"})
    return provider.authorize(departure.headers["location"])


def sign_on(admin, provider):
    browser = visitor(admin.app)
    return browser, browser.get(callback_for(browser, provider))


def test_member_of_a_group_arrives_on_the_asked_page_with_its_role(admin, provider):
    assert ok(visitor(admin.app).get("/api/session/methods")) == {"oidc": True}
    browser, response = sign_on(admin, provider)
    assert response.headers["location"] == "/alarms"
    me = ok(browser.get("/api/me"))
    assert (me["name"], me["role"], me["has_password"]) == ("ada", "shifter", False)


def test_role_follows_the_groups_at_every_sign_on(admin, provider):
    first, _ = sign_on(admin, provider)
    provider.claims["groups"] = list(ROLES)
    sign_on(admin, provider)
    assert ok(first.get("/api/me"))["role"] == "expert"
    assert admin.patch("/api/users/ada", json={"role": "viewer"}).status_code == 409

    provider.claims["groups"] = ["canteen"]
    assert sign_on(admin, provider)[1].status_code == 403
    assert first.get("/api/me").status_code == 401


def test_sign_on_never_takes_over_a_user_of_the_same_name(admin, provider):
    local = {"name": "ada", "role": "administrator", "password": "a long password"}
    ok(admin.post("/api/users", json=local))
    me = ok(sign_on(admin, provider)[0].get("/api/me"))
    assert (me["name"][:5], me["role"]) == ("ada (", "shifter")
    ok(admin.delete(f"/api/users/{me['name']}"))


@pytest.mark.parametrize(
    "claims",
    [{"aud": "another-client"}, {"iss": "https://other.example"}, {"exp": 1}, {"nonce": "old"}],
)
def test_id_token_not_meant_for_this_sign_on_is_refused(admin, provider, claims):
    provider.claims |= claims
    browser, response = sign_on(admin, provider)
    assert response.status_code == browser.get("/api/me").status_code == 401


def test_id_token_signed_with_another_key_is_refused(admin, provider):
    provider.signing_key = new_key()
    assert sign_on(admin, provider)[1].status_code == 401


def test_callback_works_only_in_the_browser_that_began_the_sign_on(admin, provider):
    starter, other = visitor(admin.app), visitor(admin.app)
    callback = callback_for(starter, provider)
    assert other.get(callback).status_code == 401
    callback_for(other, provider)
    assert other.get(callback).status_code == 401
    assert starter.get(callback).status_code == 303


def test_absent_provider_is_named_as_the_cause(admin, provider):
    provider.shutdown()
    provider.server_close()
    response = visitor(admin.app).get("/auth/oidc")
    assert response.status_code == 502
    assert "provider does not answer" in response.json()["detail"]


@pytest.mark.parametrize(
    ("claim", "claims", "role"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["dqm-experts"]}}, "expert"),
        ("https://lab.example/groups", {"https://lab.example/groups": ["dqm-experts"]}, "expert"),
        ("group", {"group": "dqm-shifters"}, "shifter"),
        ("group", {"group": "former-dqm-experts"}, "viewer"),
        ("realm_access.roles", {}, "viewer"),
    ],
)
def test_groups_are_found_where_providers_put_them(claim, claims, role):
    assert role_of(claims, Config(oidc_claim=claim, oidc_roles=ROLES | {"*": "viewer"})) == role


def test_provider_without_roles_is_refused_at_the_start():
    with pytest.raises(ValidationError, match="SHIFTWATCH_OIDC_ROLES"):
        Config(oidc_issuer="https://sso.example")
