"""Schemathesis on every operation of the API: whatever is sent, the answer is never a 5xx.

SHIFTWATCH_TEST_EXAMPLES sets how many requests each operation gets in each mode.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error

from tests.files.forms import FORMS, content, events
from tests.service.bench import Bench
from tests.support.inprocess import ADMIN_TOKEN, open_api
from tests.support.service import ok
from tests.webhooks.receiver import Receiver

EXAMPLES = int(os.environ.get("SHIFTWATCH_TEST_EXAMPLES", 3))
# The stream of events never ends.
ENDLESS = ["/api/events"]
KNOWN = {"monitor": "m", "reference": "m", "name": "someone", "run": 1}


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def bench(tmp_path, postgres, receiver):
    """An installation with one of everything, so that requests get past the first 404."""
    # Of the two databases, Postgres is the one that refuses odd text and numbers.
    with open_api(tmp_path, database_url=postgres.new_database()) as api:
        bench = Bench(api)
        bench.post("webhooks", url=receiver.url)
        bench.post("users", name="someone", role="viewer", password="a long enough password")
        bench.monitor()
        for sequence, scale in enumerate([1, 3, 3, 3]):
            bench.judge(bench.fresh(scale=scale), run=1, sequence=sequence)
        yield bench


def _steer(case, receiver, known, file):
    """Aim some requests at what exists, and every webhook at this test's own receiver."""
    if isinstance(case.body, dict) and isinstance(case.body.get("url"), str):
        case.body["url"] = receiver.url
    if "wait" in (case.query or {}):
        case.query["wait"] = 0
    if known:
        case.path_parameters = {name: KNOWN.get(name, 1) for name in case.path_parameters or {}}
        for part in (case.body, case.query):
            if isinstance(part, dict):
                part |= {key: "m" for key in ("monitor", "reference") if key in part}
        if case.media_type == "application/octet-stream":
            case.body = content(file, events(120).rename(columns={"eta1": "x"}))


def _exercise(operation, mode, receiver):
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(operation.as_strategy(mode), st.integers(0, 3), st.sampled_from(list(FORMS)))
    def send(case, draw, file):
        _steer(case, receiver, draw < 3, file)
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        response = case.call(headers=headers, allow_redirects=False)
        case.validate_response(response, checks=[not_a_server_error])

    try:
        send()
    except Unsatisfiable:
        # An operation that takes any text, or nothing, has no invalid request.
        if mode is schemathesis.GenerationMode.POSITIVE:
            raise


def test_no_request_gets_a_server_error(bench, receiver):
    schema = schemathesis.openapi.from_dict(bench.api.app.openapi())
    schema.config.generation.update(with_security_parameters=False)
    schema.app = bench.api.app
    operations = [result.ok() for result in schema.get_all_operations()]
    operations = [operation for operation in operations if operation.path not in ENDLESS]
    assert len(operations) > 70
    # What deletes comes last, and the deletion of this test's own token last of all.
    operations.sort(key=lambda o: (o.method == "delete", "tokens" in o.path, -len(o.path)))
    failures = []
    for operation in operations:
        ok(bench.api.get("/api/me"))
        for mode in schemathesis.GenerationMode:
            try:
                _exercise(operation, mode, receiver)
            except (Exception, BaseExceptionGroup) as error:
                error.add_note(f"{operation.label}, {mode.value}")
                failures.append(error)
    if failures:
        raise BaseExceptionGroup("Some operations failed.", failures)
