"""Settings and fixtures common to all tests. The fixtures live in `tests/support`."""

import os

from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.alarms.fixtures",
    "tests.support.browser",
    "tests.support.fixtures",
]

# Tests and the servers they start share the machine: one thread each, unless told otherwise.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A developer's own installation must never be reached from a test.
for name in list(os.environ):
    if name.startswith("SHIFTWATCH_") and not name.startswith("SHIFTWATCH_TEST_"):
        del os.environ[name]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
