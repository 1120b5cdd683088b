"""On 32 SSH workers: one partition change, and no change, against Ansible."""

import itertools
import json
import re
import shlex
import shutil
from pathlib import Path

from measure import Lead, LongSide
from ssh_site import (FILES, WORKERS, assert_limit, converged_site, measure_on,
                      measure_partition_change, no_change_plan, partition_change,
                      warm_ssh_options)

ANSIBLE_CFG = """\
[defaults]
inventory = hosts
forks = {forks}
gathering = explicit
interpreter_python = /usr/bin/python3
home = {home}
[ssh_connection]
pipelining = true
transfer_method = piped
ssh_args = {ssh_args}
"""


def hand_to_ansible(site, ssh_options):
    """Its templates are the files as they are now, so both tools keep the same cluster."""
    folder = site.folder / "ansible"
    (folder / "templates").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("playbook.yml"), folder)
    for path in FILES:
        text = site.hosts["login"].read(path)
        text = re.sub(r"MaxTime=\S+", "MaxTime={{ max_time }}", text)
        (folder / "templates" / Path(path).name).write_text(text)
    (folder / "hosts").write_text("\n".join(site.hosts) + "\n")
    (folder / "ansible.cfg").write_text(
        ANSIBLE_CFG.format(forks=WORKERS, home=folder, ssh_args=shlex.join(ssh_options)))

    def set_limit(minutes):
        values = {"max_time": minutes, "files": FILES}
        (folder / "values.json").write_text(json.dumps(values))

    return folder, set_limit


def comparisons(folder):
    with converged_site(folder / "site", WORKERS) as site:
        plan = no_change_plan(site)
        measure_on(site, plan, rounds=11)

        folder, set_limit = hand_to_ansible(site, warm_ssh_options(site))
        play = ["ansible-playbook", "-e", "@values.json", "playbook.yml"]
        minutes, limits = itertools.count(100), []

        def change_values():
            limits.append(next(minutes))
            set_limit(limits[-1])

        change = partition_change(site)
        peer = LongSide("Ansible, the same change", [play], prepare=change_values)
        for _ in range(3):
            measure_partition_change(site, change, rounds=5)
            measure_on(site, peer, rounds=1, warm_up=False, cwd=folder)
            assert_limit(site, limits[-1])
        yield Lead(change, peer, 30)

        peer = LongSide("Ansible, no change", [play])
        with open(folder / "log", "w") as log:
            measure_on(site, peer, rounds=1, warm_up=False, cwd=folder, stdout=log)
        assert set(re.findall(r"changed=(\d+)", (folder / "log").read_text())) == {"0"}
        yield Lead(plan, peer, 50)
