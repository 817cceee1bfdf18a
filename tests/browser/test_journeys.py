"""What each kind of user comes to do, done in the browser alone."""

import re

from playwright.sync_api import expect

from tests.browser.detector import Detector, events
from tests.support.service import ok, unique
from tests.support.waiting import wait_until

COUNT_TONES = """
window.tones = 0;
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (at) { window.tones++; start.call(this, at); };
"""


def drop(page, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def test_newcomer_goes_from_a_dropped_file_to_a_live_monitor(embedded, page):
    name = unique("good")
    page.goto(embedded.sign_in_link("/"))
    page.get_by_role("link", name="Set-up").click()
    drop(page, f"{name}.csv", b"energy,angle\n")
    expect(page.locator("output.failed")).to_contain_text("no events")

    drop(page, f"{name}.csv", events(8000, 0))
    page.wait_for_url(f"**/references/{name}*")
    expect(page.get_by_text("8,000", exact=True)).to_be_visible()
    form = page.locator("#new-monitor")
    form.get_by_role("checkbox", name="angle").uncheck()
    expect(page.locator("#health li").first).to_be_visible()
    form.get_by_label("Instructions").fill("Call 1234.")
    press(form, "Create monitor")

    expect(page.get_by_role("heading", name="Send the first batch")).to_be_visible()
    wait_until(lambda: page.locator("#verdict.calibrating").count() == 0, "the calibration")
    drop(page, "batch.csv", events(1000, 1))
    expect(page.locator("#verdict .state")).to_have_text("Good", use_inner_text=True)
    expect(page.locator("#trend .point").first).to_be_visible()
    monitor = ok(embedded.api.get(f"/api/monitors/{name}"))
    assert (monitor["settings"]["features"], monitor["instructions"]) == (["energy"], "Call 1234.")
    ok(embedded.api.delete(f"/api/monitors/{name}"))


def test_shifter_reaches_the_finding_in_one_click_and_others_see_it_acknowledged(
    detector, new_page
):
    service, name = detector.service, unique("shifter")
    overview = f"/?subsystem={detector.name}"
    shifter, viewer = new_page(), new_page()
    shifter.add_init_script(COUNT_TONES)
    shifter.goto(service.sign_in_link(overview, service.new_token("shifter", name)))
    viewer.goto(service.sign_in_link(overview, service.new_token("viewer")))
    shifter.get_by_role("heading", level=1).click()

    batch = detector.send(hot=80)
    expect(shifter.locator(".alarm-row")).to_be_visible()
    expect(shifter).to_have_title(re.compile(r"^\(\d+\) "))
    wait_until(lambda: shifter.evaluate("window.tones"), "the alarm to sound")
    shifter.locator(".alarm-row .finding").click()
    expect(shifter.locator(".findings li").first).to_contain_text(
        batch["result"]["findings"][0]["text"]
    )
    expect(shifter.locator(".plot").first).to_contain_text("energy")

    expect(viewer.locator(".alarm-row")).to_be_visible()
    expect(viewer.get_by_role("button", name="Acknowledge")).to_have_count(0)
    shifter.get_by_role("button", name="Acknowledge").click()
    expect(viewer.locator(".alarm-row")).to_contain_text(f"acknowledged by {name}")


def test_expert_replays_a_draft_switches_to_it_and_masks_a_channel(detector, page):
    detector.send()
    detector.send(hot=80)
    before = detector.monitor()
    page.goto(detector.service.sign_in_link(f"{detector.page}/settings"))

    page.get_by_label("False alarm days").fill("30")
    press(page, "Preview thresholds")
    expect(page.locator("#policy output")).to_contain_text("12.2 false alarms")
    assert detector.monitor()["policy"] == before["policy"]
    press(page.locator("#policy"), "Save")
    expect(page.locator("#policy output")).to_have_text("Saved.")
    assert detector.monitor()["policy"] == before["policy"] | {"false_alarm_days": 30}

    page.get_by_role("checkbox", name="energy").uncheck()
    page.get_by_text("Tolerances").click()
    page.get_by_label("angle shift").fill("0.01")
    press(page, "Save as draft")
    press(page, "Replay")
    wait_until(page.locator("#episodes").count, "the replay")
    expect(page.locator("#episodes")).to_contain_text("As judged: 1 alarm")
    expect(page.locator("#episodes")).to_contain_text("Under this revision: 0 alarms")
    press(page, "Switch to this revision")
    expect(page.locator("#revision .state")).to_have_text("Active")
    assert detector.monitor()["settings"] == before["settings"] | {
        "features": ["angle"],
        "tolerances": {"angle": {"shift": 0.01, "scale": 0, "smearing": 0}},
    }

    page.get_by_role("link", name="Settings").click()
    mask = page.locator("#new-mask")
    mask.get_by_label("Column").select_option("energy")
    for label, value in {"From": "2.9", "To": "3.1", "Reason": "Hot wire"}.items():
        mask.get_by_label(label, exact=True).fill(value)
    press(mask, "Add mask")
    expect(page.get_by_role("cell", name="Hot wire")).to_be_visible()
    page.goto(detector.service.url + detector.overview)
    expect(page.locator(".tile")).to_contain_text("Masked: energy 2.9 to 3.1")


def test_expert_flags_compares_and_promotes_runs(embedded, page):
    detector, run = Detector(embedded), 880_001
    for sequence in (1, 2, 3):
        detector.send(run=run, sequence=sequence)
    detector.send(run=run + 1, sequence=1, hot=80)
    page.goto(embedded.sign_in_link(f"/runs?monitor={detector.name}"))
    page.get_by_role("link", name=str(run)).click()

    for label, value in {"First sequence": "1", "Last sequence": "2", "Reason": "Stable"}.items():
        page.get_by_label(label).fill(value)
    press(page, "Add flag")
    expect(page.get_by_text("Certified good for every monitor: 1–2")).to_be_visible()
    page.get_by_label("Other run").fill(str(run + 1))
    press(page, "Compare")
    wait_until(page.locator(".findings").count, "the comparison")
    expect(page.locator(".findings li").first).to_contain_text("energy")

    page.goto(f"{embedded.url}{detector.page}/revisions?runs={run}")
    page.get_by_label("Name of the new reference").fill(f"{detector.name}-new")
    press(page, "Promote")
    expect(page.locator("#revision")).to_contain_text(f"{detector.name}-new")


def test_administrator_adds_a_user_who_signs_in_and_returns_to_the_page(embedded, new_page):
    name, admin, user = unique("user"), new_page(), new_page()
    admin.goto(embedded.sign_in_link("/setup/users"))
    admin.locator("#new-user").get_by_label("Name").fill(name)
    admin.locator("#new-user").get_by_label("Password").fill("a long password")
    press(admin, "Add user")
    expect(admin.get_by_role("cell", name=name, exact=True)).to_be_visible()

    user.goto(f"{embedded.url}/alarms?severity=alarm")
    user.get_by_label("Name").fill(name)
    user.get_by_label("Password").fill("a long password")
    user.keyboard.press("Enter")
    expect(user).to_have_url(f"{embedded.url}/alarms?severity=alarm")

    admin.on("dialog", lambda dialog: dialog.accept())
    press(admin.get_by_role("row", name=name), "Remove")
    expect(user.locator("#lost")).to_contain_text("signed out")


def test_wall_link_opens_a_wall_without_controls(embedded, new_page):
    admin, wall = new_page(), new_page()
    admin.goto(embedded.sign_in_link("/setup/tokens"))
    admin.locator("#wall-token").get_by_label("Name").fill(unique("wall"))
    press(admin, "Make wall link")
    wall.goto(admin.locator("output.reveal").inner_text().split()[-1])
    expect(wall.locator("body.wall .clock")).to_be_visible()
    expect(wall.get_by_role("navigation")).to_have_count(0)
