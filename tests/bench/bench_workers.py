"""Growth of a no-change plan, from 500 workers to 5,000, behind a stand-in for ssh.

The stand-in connects nowhere. It replays what a real cluster of two workers has answered, with the
second worker repeated.
"""

import hashlib
import re

import yaml

from measure import Growth, LongSide
from ssh_site import converged_site
from support.paths import SCONVERGE

WORKERS = 5000
MOST_MIB = 256
HOST = "for word; do host=$line line=$word; done\n"
# Each script frames its answer with a separator of its own.
STAND_IN = "#!/bin/sh\n" + HOST + """echo >>{folder}/calls
case $host in w*) answer=w2 ;; *) answer=$host ;; esac
exec awk -v host="$host" '
    NR == FNR {{ if (sub(/^SEPARATOR=/, "")) separator = $0; next }}
    {{ sub(/^SEPARATOR/, separator); sub(/ w2$/, " " host); print }}' - {folder}/$answer
"""


def record(folder):
    """The spec, and each host's answer to a plan."""
    with converged_site(folder / "site", 2) as site:
        site.wrap("ssh", HOST + f'$real "$@" | tee {folder}/$host')
        assert site.plan()["steps"] == []
        return site.spec, {name: re.sub(r"(?m)^[0-9a-f]{24} ", "SEPARATOR ",
                                        (folder / name).read_text()) for name in site.hosts}


def conf_digest(answer):
    text = re.search(r"(?s)SEPARATOR begin conf\n(.*?)\nSEPARATOR end", answer)[1]
    return hashlib.sha256(text.encode()).hexdigest()


def enlarged(answers, workers):
    def repeat(match):
        return "".join(re.sub(r"\bw2\b", f"w{n}", match[0]) for n in range(2, workers + 1))

    controller = re.sub(r"(?m)^w2 (set|provisioned) .*\n|^NodeName=w2 .*\n(.+\n)+\n", repeat,
                        answers["ctl"]).replace("w[1-2]", f"w[1-{workers}]")
    old, new = conf_digest(answers["ctl"]), conf_digest(controller)
    return {name: answer.replace(old, new)
            for name, answer in {**answers, "ctl": controller}.items()}


def plan(folder, spec, answers, workers):
    folder = folder / str(workers)
    folder.mkdir()
    for name, answer in enlarged(answers, workers).items():
        (folder / name).write_text(answer)
    (folder / "spec.yaml").write_text(
        yaml.safe_dump({**spec, "hosts": f"w[1-{workers}]", "workers": workers}))
    (folder / "ssh").write_text(STAND_IN.format(folder=folder))
    (folder / "ssh").chmod(0o755)
    command = ["env", f"PATH={folder}:/usr/bin:/bin", SCONVERGE, "plan", "--check",
               "--state-dir", folder / "state", folder / "spec.yaml"]
    return LongSide(f"no-change plan, {workers:,} workers", [command],
                    prepare=lambda: (folder / "calls").write_text(""))


class BoundedGrowth(Growth):
    wanted = f"at most {{:g}}x, and {MOST_MIB} MiB,"

    def holds(self):
        return super().holds() and self.ours.peak_kib < MOST_MIB * 1024


def comparisons(folder):
    spec, answers = record(folder)
    sizes = (WORKERS, WORKERS // 10)
    large, small = (plan(folder, spec, answers, workers) for workers in sizes)
    growth = BoundedGrowth(large, small, 12).measure(rounds=1, warm_up=False)
    for workers in sizes:
        # The controller and the login node are asked too.
        assert len((folder / str(workers) / "calls").read_text()) == workers + 2
    yield growth
