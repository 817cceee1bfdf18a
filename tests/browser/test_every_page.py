"""What holds for all pages: under a path prefix, on a phone, offline, with hostile text."""

import pytest
from playwright.sync_api import expect

from shiftwatch_frontend.pages.routers import ROUTERS
from tests.browser.detector import PATIENT, QUICK, Detector, events
from tests.browser.scripts import DRAWN
from tests.support.service import Service, ok
from tests.support.waiting import wait_until
from tests.webhooks.receiver import Receiver

MARKUP = "<img src=x onerror=alert(1)><a href=//x>y</a>"
INJECTED = "img[src=x], a[href='//x'], svg a"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An installation under /dq with something on every page, and the pages' paths."""
    with Service(tmp_path_factory.mktemp("prefixed"), public_url="http://127.0.0.1/dq") as service:
        mask = {"feature": MARKUP, "low": 9, "reason": MARKUP}
        settings = {"window": 2, "masks": [mask], "tolerances": {MARKUP: {"scale": 0.01}}}
        detector = Detector(service, MARKUP, settings, subsystem=MARKUP, instructions=MARKUP)

        def post(path, **body):
            return ok(service.api.post(path, json=body))

        detector.send(count=500, run=1, sequence=1)
        detector.send(count=10, run=1, sequence=2)
        detector.send(count=500, run=2, sequence=1)
        batch = detector.send(count=500, hot=80, run=2, sequence=2, source=MARKUP)["id"]
        alarm = detector.open_alarm()["id"]
        post(f"/api/alarms/{alarm}/comments", text=MARKUP)
        post("/api/runs/1/flags", quality="good", reason=MARKUP)
        post("/api/users", name="someone", role="viewer", password="a long password")
        draft = post(f"{detector.api}/revisions", settings=QUICK, note=MARKUP)["number"]
        post(f"{detector.api}/revisions/{draft}/replay")
        comparison = post("/api/run-comparisons", monitor=detector.name, run=2, reference_run=1)
        with Receiver() as receiver:
            hook = post("/api/webhooks", url=receiver.url, name=MARKUP)["id"]
            post(f"/api/webhooks/{hook}/test")
        found = f"/api/run-comparisons/{comparison['id']}"
        wait_until(lambda: ok(service.api.get(found))["result"], "the comparison")
        replay = f"{detector.api}/revisions/{draft}/replay"
        wait_until(lambda: ok(service.api.get(replay))["items"], "the replay")
        values = {"name": detector.name, "batch_id": batch, "alarm_id": alarm, "run": 1}
        values |= {"webhook_id": hook, "comparison_id": comparison["id"], "number": draft}
        paths = [
            route.path.format(**values)
            for router in ROUTERS
            for route in router.routes
            if not route.path.startswith(("/static", "/searches/")) and "report" not in route.path
        ]
        yield service, [*paths, "/?wall=1", f"{detector.page}?axis=run"], batch


def test_pages_fit_a_phone_stay_under_the_prefix_and_keep_text_as_text(site, new_page):
    service, paths, _ = site
    page, faults = new_page(viewport={"width": 360, "height": 740}), []
    page.goto(service.sign_in_link("/account").replace("/auth", "/dq/auth"))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    prefix = f"{service.url}/dq/"
    page.on(
        "request", lambda sent: sent.url.startswith((prefix, "blob:")) or faults.append(sent.url)
    )
    for path in paths:
        assert page.goto(f"{service.url}/dq{path}").status == 200, path
        page.evaluate(DRAWN)
        links = page.eval_on_selector_all("a[href]", "links => links.map((link) => link.href)")
        assert [link for link in links if not link.startswith(prefix)] == [], path
        assert page.locator(INJECTED).count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert faults == [], path


def test_pages_send_a_stranger_to_sign_in(site):
    service, paths, _ = site
    stranger = service.client()
    for path in set(paths) - {"/sign-in"}:
        answer = stranger.get(f"/dq{path}")
        assert (answer.status_code, answer.headers["location"][:17]) == (303, "/dq/sign-in?next=")


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/monitors/absent", 404, "absent"),
        ("/batches/first", 422, "integer"),
        ("/summary?start=noon", 422, "is not a time"),
        ("/nowhere", 404, "no page at this address"),
        ("/auth/link?token=revoked", 401, "Sign in"),
        ("/setup/users", 403, "administrator"),
    ],
)
def test_page_that_cannot_be_shown_names_the_cause(site, path, status, cause):
    service = site[0]
    answer = service.client(service.new_token("viewer")).get(
        f"/dq{path}", headers={"Accept": "text/html"}
    )
    assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html")
    assert cause in answer.text


def test_report_draws_offline_and_keeps_text_as_text(site, new_page, tmp_path):
    service, _, batch = site
    report = tmp_path / "report.html"
    report.write_bytes(service.api.get(f"/dq/batches/{batch}/report").content)
    page = new_page(offline=True)
    page.goto(report.as_uri())
    expect(page.locator(".plot").first.locator(".xtitle")).to_have_text(MARKUP)
    expect(page.locator(".findings li").first).to_contain_text(MARKUP)
    assert page.locator(INJECTED).count() == 0


def test_overview_lists_numbered_monitors_in_the_order_of_their_numbers(start_service, new_page):
    service, page = start_service(), new_page()
    names = ["chamber-2", "chamber-10", "chamber-11"]
    for name in reversed(names):
        service.add_monitor(name, events(2000, 0), QUICK, policy=PATIENT)
        service.judge(name, events(10, 1))
    page.goto(service.sign_in_link("/"))
    expect(page.locator(".tile")).to_contain_text(names)
