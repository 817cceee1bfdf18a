"""The real commands, in both modes."""

import json
import os
import signal

import numpy as np
import pandas
import psutil

from tests.service.bench import QUICK, REFERENCE
from tests.support.events import expo_csv
from tests.support.service import ok, unique
from tests.support.waiting import wait_until

FEATURES = ["pt1", "eta1", "phi1", "pt2", "eta2", "phi2"]
PATIENT = {"no_data_seconds": 3600}


def test_real_muons_pass_and_a_raised_pt_alarms(service, real_data):
    events = pandas.read_csv(real_data / "cms" / "Zmumu_Run2011A.csv")
    events = events.iloc[np.random.default_rng(0).permutation(len(events))]
    name = unique("zmumu")

    def judge(batch):
        path, content = f"/api/monitors/{name}/batches", batch.to_csv(index=False)
        response = service.api.post(path, params={"wait": 120}, content=content)
        assert response.status_code == 200, response.text
        return response.json()

    def alarms():
        return ok(service.api.get("/api/alarms", params={"monitor": name}))["items"]

    settings = {"features": FEATURES}
    service.add_monitor(name, events[:8000].to_csv(index=False), settings, policy=PATIENT)
    for start in (8000, 9000):
        held_out = events[start : start + 1000]
        assert judge(held_out)["result"]["z"] < 3
    assert (ok(service.api.get(f"/api/monitors/{name}"))["state"], alarms()) == ("good", [])
    faulty = judge(held_out.assign(pt1=held_out.pt1 * 1.1))
    assert faulty["result"]["z"] > 5
    assert "pt1" in faulty["result"]["findings"][0]["features"]
    assert ok(service.api.get(f"/api/monitors/{name}"))["state"] == "alarm"
    assert [alarm["batch_id"] for alarm in alarms()] == [faulty["id"]]
    details = ok(service.api.get(f"/api/batches/{faulty['id']}/details"))
    assert details["histograms"][0]["axis"]["feature"] == "pt1"
    ok(service.api.delete(f"/api/monitors/{name}"))


def test_event_stream_names_the_monitor_that_changed(service):
    name = unique("stream")
    with service.api.stream("GET", "/api/events") as stream:
        messages = (json.loads(x[5:]) for x in stream.iter_lines() if x.startswith("data:"))
        assert next(messages) == {"monitor": None}
        service.add_monitor(name, REFERENCE, QUICK)
        assert {"monitor": name} in messages
    ok(service.api.delete(f"/api/monitors/{name}"))


def test_second_serve_on_one_folder_and_a_taken_port_are_refused_plainly(embedded):
    port = embedded.url.rpartition(":")[2]
    for arguments, cause in [
        (["serve", "--port", 0], "Another Shiftwatch is serving"),
        (["serve", "--port", port], "Cannot listen"),
        (["worker"], "needs SHIFTWATCH_BROKER_URL"),
    ]:
        done = embedded.run(*arguments, timeout=120)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_crashed_lane_is_replaced_and_a_clean_stop_hands_its_job_back(start_service):
    service = start_service(max_attempts=1, stop_seconds=0)
    service.add_monitor("m", REFERENCE, QUICK | {"window": 1})
    assert service.upload("m", expo_csv(1000, 1), wait=120)["settled"]

    def stuck_batch(seed):
        """A batch that is running in a frozen process."""
        children = psutil.Process(service.serve.popen.pid).children()
        (live,) = [
            c for c in children if c.nice() == os.nice(0) and "spawn_main" in str(c.cmdline())
        ]
        live.suspend()
        waited = service.upload("m", expo_csv(1000, seed), wait=0.05)
        assert waited["result"] is None
        path = f"/api/batches/{waited['id']}"
        wait_until(lambda: ok(service.api.get(path))["status"] == "running", "the claim")
        return live, waited["id"]

    live, doomed = stuck_batch(2)
    live.send_signal(signal.SIGSEGV)
    live.resume()
    assert "SIGSEGV" in service.finished(doomed)["error"]
    ok(service.api.post(f"/api/batches/{doomed}/retry"))
    assert service.finished(doomed)["status"] == "done"

    live, interrupted = stuck_batch(3)
    service.serve.stop()
    assert not live.is_running()
    service.serve.start()
    assert service.finished(interrupted)["status"] == "done"
