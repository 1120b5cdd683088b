"""Runs programs, reads their output and waits for their end."""

import pathlib
import subprocess

from support.wait import wait_until

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env={"PATH": PATH}, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def said(done):
    return done.stdout + done.stderr


def assert_no_sanitizer_report(text):
    """gcc's UBSan does not name itself, and exits with 1, which many tests expect."""
    assert "Sanitizer" not in text and "runtime error" not in text, text


def read_proc(pid, name):
    """A file of /proc/PID, or "" if the process is gone."""
    try:
        return pathlib.Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def state(pid):
    """As ps shows it, such as T for stopped. Z is also for one that is gone."""
    return read_proc(pid, "stat").rpartition(") ")[2][:1].replace("X", "Z") or "Z"


def children(pid):
    return list(map(int, read_proc(pid, f"task/{pid}/children").split()))


def descendants(pid):
    return [found for child in children(pid) for found in (child, *descendants(child))]


def is_running(pid):
    return state(pid) != "Z"


def wait_gone(pid):
    wait_until(lambda: not is_running(pid), f"process {pid} ends")


def read_until(process, text):
    """Reads a background run's output up to the first line with that text."""
    seen = ""
    for line in process.stdout:
        seen += line
        if text in line:
            return
    raise AssertionError(f"it ended without saying {text!r}:\n{seen}")


def wait_converged(process):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0, output
