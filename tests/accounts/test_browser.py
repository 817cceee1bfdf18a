from tests.support.processes import free_port
from tests.support.service import unique


def test_form_on_a_neighbouring_port_cannot_act_for_a_signed_in_browser(embedded, page):
    """The cookie does go along, since SameSite ignores ports."""
    name = unique("browser")
    page.goto(embedded.sign_in_link("/api/me", embedded.new_token("shifter", name)))
    neighbour = f"http://127.0.0.1:{free_port()}/"
    form = f"<form method=post action='{embedded.url}/api/alarms/0/acknowledge'><button>Go</button>"
    page.route(neighbour, lambda route: route.fulfill(content_type="text/html", body=form))
    page.goto(neighbour)

    with page.expect_response("**/acknowledge") as answer:
        page.get_by_role("button").click()

    assert answer.value.status == 403
    assert "another site" in answer.value.json()["detail"]
