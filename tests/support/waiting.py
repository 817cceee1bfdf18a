"""Waiting for what another process does."""

import time


def wait_until(condition, what=None, timeout=120, interval=0.1):
    """Poll `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for {what or condition}.")
        time.sleep(interval)
    return value
