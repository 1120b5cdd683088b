"""A reader of the manual, who types a page's commands and compares what they print."""

import contextlib
import os
import re
import signal
import subprocess

from support.paths import SCONVERGE
from support.processes import assert_no_sanitizer_report
from support.wait import wait_until

# What differs from run to run: a commit or digest, a time, a version, a port, and who the reader
# is. A job's id depends on how many the checks took. A page leaves text out with "...".
VARYING = re.compile(r"""
    \b[0-9a-f]{12,16}\b | \d{4}-\d\d-\d\d[ T][\d:]+Z? | \d+:\d\d(?=\ of)
    | (?<=at\ )\d+:\d\d | (?<=about\ )\d+:\d\d | (?<=by\ )\d+:\d\d
    | (?<=sconverge\ )[\d.]+ | (?<=127\.0\.0\.1:)\d+ | you@here | \.\.\.
    | (?<=batch\ job\ )\d+ | ^\d+\ \S+(?=\ \S+\ \S+\ \d+:\d\d\ of)
""", re.VERBOSE)


def transcript(block):
    """Each command of a `console` block, with the lines that are shown under it."""
    for part in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, *shown = re.split(r"(?<!\\)\n", part)
        yield command, [line for line in shown if line not in ("", "...")]


def first_missing(shown, output):
    """The lines must come in that order. Others may stand between them, as on a slow machine."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    for line in shown:
        pattern = ".+".join(map(re.escape, VARYING.split(" ".join(line.split()))))
        if not any(re.fullmatch(pattern, each) for each in printed):
            return line
    return None


class Shell:
    """A reader's shell, with the program on its PATH and a git that has a name."""

    def __init__(self, home, prefix=(), **variables):
        self.home = home
        (home / "bin").mkdir()
        (home / "bin/sconverge").symlink_to(os.path.abspath(SCONVERGE))
        (home / ".gitconfig").write_text("[user]\nname = You\nemail = you@example.org\n")
        self.env = {"PATH": f"{home / 'bin'}:{os.environ['PATH']}", "HOME": str(home), **variables}
        self.process = subprocess.Popen([*prefix, "bash"], cwd=home, env=self.env, text=True,
                                        stdin=subprocess.PIPE, start_new_session=True)

    def type(self, command, shown=(), status=0):
        """Requires that exit status, and those lines in the output, which it returns."""
        ended, output = self.home / "status", self.home / "output"
        ended.write_text("")
        print(f"{{ {command}\n}} </dev/null >~/output 2>&1; echo $? >~/status",
              file=self.process.stdin, flush=True)
        try:
            wait_until(ended.read_text, f"`{command}` ends", 100)
        except AssertionError as error:
            logs = [output, *self.home.glob("*/serve.log")]
            raise AssertionError("\n".join([str(error), *(x.read_text() for x in logs)])) from None
        said = output.read_text()
        print(f"$ {command}\n{said}", end="")
        assert int(ended.read_text()) == status, f"$ {command}\n{said}"
        assert first_missing(shown, said) is None, f"$ {command}\n{said}"
        assert_no_sanitizer_report(said)
        return said

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGTERM)
        self.process.communicate()
