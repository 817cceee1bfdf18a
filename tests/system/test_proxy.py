"""Behind a real nginx with TLS and a path prefix, configured as the manual says."""

import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.events import expo_csv
from tests.support.processes import Process, free_port, listening
from tests.support.programs import program
from tests.support.service import Service, ok
from tests.system import make_stored as stored
from tests.system.conftest import SMALL_BACKUP

MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"


def nginx_for(service, port, folder):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout dqm.key -out dqm.pem"
    subprocess.run(
        [program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True
    )
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}")
    server = server.replace("http://127.0.0.1:8000", service.url).replace("/etc/ssl", str(folder))
    spools = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{name}_temp_path {folder / name};" for name in spools)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log {folder}/access.log; {paths}\n{server}}}"
    )
    command = [program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    return Process(command, folder / "nginx.log", lambda: listening(port))


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("proxied"), free_port()
    service = Service(folder, public_url=f"https://127.0.0.1:{port}/dqm")
    service.public_url = f"https://127.0.0.1:{port}/dqm"
    nginx = nginx_for(service, port, folder)
    service.run("restore", SMALL_BACKUP, check=True)
    with service, nginx:
        yield service


def test_shifter_signs_in_sees_a_batch_arrive_and_acts_all_under_the_prefix(proxied, new_page):
    page, answers = new_page(ignore_https_errors=True), []
    page.on("response", lambda response: answers.append((response.url, response.status)))
    page.goto(f"{proxied.public_url}/monitors/{stored.MONITOR}")
    page.get_by_label("Name").fill(stored.USER["name"])
    page.get_by_label("Password").fill(stored.USER["password"])
    with page.expect_response("**/api/events"):
        page.get_by_role("button", name="Sign in").click()
    expect(page).to_have_url(f"{proxied.public_url}/monitors/{stored.MONITOR}")

    daq = proxied.client(proxied.token, proxied.public_url)
    events = stored.batch_events(stored.BATCHES + 1)
    batch = ok(daq.post(f"/api/monitors/{stored.MONITOR}/batches?wait=120", content=events))
    page.locator(f"a[href$='batches/{batch['id']}']").first.click()
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    for link in page.get_by_role("navigation").first.get_by_role("link").all():
        assert link.evaluate("link => link.href").startswith(proxied.public_url + "/")
    page.goto(f"{proxied.public_url}/monitors/{stored.MONITOR}")
    pause = "fetch('api/pause', {method: 'POST'}).then(response => response.status)"
    assert page.evaluate(pause) == 200

    assert [url for url, _ in answers if not url.startswith(proxied.public_url + "/")] == []
    assert [answer for answer in answers if answer[1] >= 400] == []
    [cookie] = [c for c in page.context.cookies() if c["name"].startswith("shiftwatch_session")]
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/dqm", True, True)


def test_large_file_passes_the_proxy(proxied):
    expert = proxied.client(proxied.token, proxied.public_url)
    assert ok(expert.post("/api/preview", content=expo_csv(300_000, 0)))


def test_sign_in_link_has_the_public_address_and_stays_out_of_the_proxys_log(proxied):
    issued = ok(proxied.api.post("/api/tokens", json={"name": "wall", "role": "viewer"}))
    wall = proxied.client()
    arrival = wall.get(issued["link"], follow_redirects=True)
    assert (str(arrival.url), arrival.status_code) == (f"{proxied.public_url}/", 200)
    assert issued["token"] not in (proxied.folder / "access.log").read_text()


def test_api_answers_with_and_without_the_prefix(proxied):
    assert ok(proxied.api.get("/api/me")) == ok(proxied.api.get("/dqm/api/me"))
    assert ok(proxied.api.get("/api/openapi.json"))["servers"] == [{"url": "/dqm"}]
