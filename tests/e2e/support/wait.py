"""Waits for a condition."""

import time


def wait_until(condition, what, seconds=120):
    """Returns the condition's first true value. It asks less often as time goes by."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"timed out waiting until {what}"
        time.sleep(min(0.03 + waited / 10, 0.5))
    return value
