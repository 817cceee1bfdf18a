"""An open page follows the detector, and says so when it cannot."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from shiftwatch_backend.api.app import create_api
from shiftwatch_frontend import mount
from tests.support.inprocess import open_api
from tests.support.service import ok

POINTS = "#trend .subplot.xy .scatterlayer .point"


def test_new_batch_appears_without_a_reload(detector, new_page):
    monitor, overview = new_page(), new_page()
    monitor.goto(detector.service.sign_in_link(detector.page))
    overview.goto(detector.service.sign_in_link(detector.overview))
    for page in (monitor, overview):
        page.evaluate("window.neverReloaded = true")

    detector.send(run=7, sequence=1)
    expect(monitor.locator(POINTS)).to_have_count(1)
    expect(overview.locator(".tile.good")).to_contain_text("Run 7 · seq. 1")
    faulty = detector.send(hot=80, run=7, sequence=2)
    expect(monitor.locator(POINTS)).to_have_count(2)
    expect(overview.locator(".tile.alarm")).to_contain_text("energy")
    assert monitor.evaluate("window.neverReloaded")
    assert overview.evaluate("window.neverReloaded")

    point = monitor.locator(POINTS).last
    point.hover(force=True)
    expect(monitor.locator(".hovertext")).to_contain_text("sequence 2")
    point.click(force=True)
    expect(monitor).to_have_url(re.compile(f"/batches/{faulty['id']}$"))


def test_zoom_is_kept_in_the_address(detector, page):
    start = datetime.now(UTC) - timedelta(hours=1)
    for minute in range(6):
        detector.send(taken_at=(start + timedelta(minutes=minute)).isoformat())
    page.goto(detector.service.sign_in_link(detector.page))
    expect(page.locator(POINTS)).to_have_count(6)

    left, right = (page.locator(POINTS).nth(index).bounding_box() for index in (1, 3))
    page.mouse.move(left["x"] - 20, left["y"])
    page.mouse.down()
    page.mouse.move(right["x"] + 20, left["y"], steps=3)
    page.mouse.up()
    expect(page).to_have_url(re.compile("since=.*until="))
    page.reload()
    expect(page.locator(POINTS)).to_have_count(3)


def test_lost_connection_is_announced_and_the_page_catches_up(detector, page):
    detector.send(sequence=1)
    page.goto(detector.service.sign_in_link(detector.overview))
    expect(page.locator(".tile.good")).to_be_visible()

    page.context.set_offline(True)
    expect(page.locator("#lost")).to_contain_text("No connection")
    expect(page).to_have_title(re.compile("^OFFLINE"))
    expect(page.locator(".tile")).to_have_css("filter", "grayscale(1)")
    detector.send(sequence=2)

    page.context.set_offline(False)
    expect(page.locator("#lost")).to_be_hidden()
    expect(page.locator(".tile")).to_contain_text("seq. 2")


def test_status_that_every_page_polls_says_when_no_worker_runs(tmp_path):
    with open_api(tmp_path, create_api) as api:
        mount(api.app)
        frame = api.get("/frame").text
    assert 'data-judging="false"' in frame
    assert '<p class="banner">No worker is running' in frame


def test_good_tile_turns_stale_without_word_from_the_server(detector, page):
    detector.send()
    page.clock.install()
    page.goto(detector.service.sign_in_link(detector.overview))
    page.context.set_offline(True)
    expect(page.locator("#lost")).to_be_visible()
    page.clock.fast_forward(25 * 3600 * 1000)
    expect(page.locator(".tile .state")).to_have_text("Stale", use_inner_text=True)
    expect(page.locator(".tile time")).to_have_text("25 h ago")


def test_update_keeps_what_is_being_typed(detector, page):
    detector.send(hot=80)
    alarm = detector.open_alarm()["id"]
    page.goto(detector.service.sign_in_link(f"/alarms/{alarm}"))
    page.get_by_label("Comment").fill("Called the exp")

    ok(detector.service.api.post(f"/api/alarms/{alarm}/comments", json={"text": "From elsewhere"}))
    expect(page.get_by_text("From elsewhere")).to_be_visible()
    page.keyboard.type("ert")
    page.keyboard.press("Enter")
    expect(page.locator(".log").get_by_text("Called the expert")).to_be_visible()
    expect(page.get_by_label("Comment")).to_have_value("")


def test_alarm_can_be_acknowledged_while_plotly_is_still_loading(detector, page):
    batch = detector.send(hot=80)
    held = []
    page.route("**/plotly.js*", lambda route: held.append(route))
    page.goto(detector.service.sign_in_link(f"/batches/{batch['id']}"), wait_until="commit")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".alarm-row")).to_contain_text("acknowledged by")
    held[0].continue_()
    expect(page.locator(".plot").first).to_contain_text("energy")


def test_times_are_in_the_readers_zone_and_name_it(detector, new_page):
    batch = detector.send(taken_at="2024-07-01T10:00:00Z")
    page = new_page(timezone_id="Europe/Zurich")
    page.goto(detector.service.sign_in_link(f"/batches/{batch['id']}"))
    expect(page.locator("#about time")).to_have_text("01 Jul 12:00:00 CEST")
    page.get_by_title("Switch between local time and UTC").click()
    expect(page.locator("#about time")).to_have_text("01 Jul 10:00:00 UTC")
