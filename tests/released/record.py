"""Writes the folder of the release that $SCONVERGE is. It runs real Slurm."""

import contextlib
import copy
import dataclasses
import itertools
import json
import re
import sys
import tempfile
import textwrap
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from fakes.forges import Chat
from fakes.tir import TOKEN, V3
from fakes.tir_http import lost
from support.approvals import CASES, requests_of
from support.cluster import Cluster
from support.git import commit
from support.interface import interface
from support.release import (OUR_NAME, RECORDED_NAME, RELEASES, REPOSITORY, Upgraded, dump_of,
                             replace_in_dump, shown)
from support.release_rollout import record_rollout
from support.service import Service, chat_flags
from support.ssh import Site
from support.tir import Tenant

MARKS = ["etc/note.txt", "hosts/controller/cluster", "hosts/controller/files",
         "hosts/controller/nodes", "hosts/*/ready", "hosts/*/fstab", "hosts/*/authorized_keys"]
ONLY_ON_POSTGRES = {"instances", "leases", "homes", "provider_files"}


def files_of(folder, base, patterns):
    return {str(path.relative_to(folder)): path.read_text()
            for pattern in patterns for path in sorted(base.glob(pattern))}


def tir_specs(tenant):
    (tenant.repo / "seal.pub").write_text(tenant.run("keygen").stdout)
    specs = {}
    for name in "llama", "alpaca", "vicuna":
        sealed = tenant.run("seal", "--cluster", name, "--field=provider.token", input=TOKEN)
        specs[name] = {**copy.deepcopy(tenant.spec), "name": name}
        specs[name]["provider"]["token"] = {"sealed": sealed.stdout.strip()}
    specs["llama"]["volumes"]["homes"] = {"type": "sfs", "mount": "/homes"}
    specs["llama"].update(
        labels={"team": "a"}, policy={"selfHeal": False, "approval": "none"},
        slurmConf={"KillWait": 61}, scripts={"prolog": "exit 0"},
        partitions={"short": {"nodes": "ALL", "maxTime": "1:00:00"}},
        users={"trainer": {"sshKeys": {"laptop": tenant.key}}})
    return specs


def serve_tir_clusters(tenant, specs):
    """llama converges, alpaca's scale gets no reply, and vicuna's approved image is paused."""
    def publish():
        for name in "alpaca", "vicuna":
            (tenant.repo / "specs" / f"{name}.yaml").write_text(json.dumps(specs[name]))
        return commit(tenant)

    tenant.spec = specs["llama"]
    publish()
    (tenant.folder / ".gitconfig").write_text(f'[url "{tenant.repo}"]\ninsteadOf = {REPOSITORY}\n')
    with Chat() as chat:
        service = Service(tenant, *chat_flags(tenant, chat), repo=REPOSITORY).wait_listening()
        try:
            tenant.run("approve", service.wait_held("approval")["digest"])
            service.wait_held("manual")
            service.wait(lambda: not tenant.run("resolve", "--cluster=llama", status=None)
                         .returncode, "llama's steps are resolved")
            for name in specs:
                service.wait_converged(name=name)
            tenant.tir.lagging = True
            tenant.api.inject("scale_cluster", lost)
            specs["alpaca"]["workers"] = 4
            specs["vicuna"]["image"]["version"] = V3
            service.wait_converged(publish())
            service.wait_held("manual", "alpaca")
            digest = service.wait_held("approval", "vicuna")["digest"]
            tenant.run("pause", "--cluster=vicuna", "--reason=a deadline")
            tenant.run("approve", digest)
            service.wait_held("paused", "vicuna")
            service.wait(lambda: chat.messages, "the chat is told")
        finally:
            service.stop()


def record_state(folder):
    """Returns the release's folder."""
    with contextlib.ExitStack() as stack:
        tenant = Tenant(folder)
        stack.callback(tenant.tear_down)
        tenant.key = tenant.spec["sshKeys"]["ops"] = tenant.key.rpartition(" ")[0]
        specs = tir_specs(tenant)
        serve_tir_clusters(tenant, specs)

        lab = Cluster(folder / "lab", "lab", tenant.state_dir)
        stack.callback(lab.tear_down)
        lab.spec.update(workers=2, image={"version": "v1"}, sshKeys={"ops": tenant.key},
                        volumes={"scratch": {"type": "tmpfs", "mount": "/sconverge-test-scratch"}},
                        files={"note.txt": "ours\n"})
        lab.apply()
        specs["lab"] = copy.deepcopy(lab.spec)
        lab.submit("-N2", "-Jtrain").wait_running()
        lab.spec["image"] = {"version": "v2"}
        lab.apply_held()
        lab.run("drain", "--nodes=workers-0", "--reason=fan", "--timeout=0", status=3)

        release = RELEASES / tenant.run("--version").stdout.split()[1]
        release.mkdir()
        dump = replace_in_dump(dump_of(tenant), tenant.api.endpoint, "@ENDPOINT@")
        for table in set(re.findall(r"^CREATE TABLE \"?(\w+)", dump, re.M)) - ONLY_ON_POSTGRES:
            assert f'INSERT INTO "{table}"' in dump, f"{table} is empty"
        (release / "state.sql").write_text(dump)
        write_json(release / "stored.json", tenant, {
            "specs": specs,
            "files": {**files_of(folder, tenant.state_dir, ["seal-keys/*"]),
                      **files_of(folder, lab.home, MARKS)},
            "tirKeys": tenant.tir.keys,
            "tirClusters": [dataclasses.asdict(each) for each in tenant.tir.clusters.values()],
        })
        return release


def write_json(path, tenant, document):
    text = json.dumps(document, indent=1).replace(tenant.api.endpoint, "@ENDPOINT@")
    path.write_text(text + "\n")


def record_answers(folder, release):
    site = Upgraded(folder, release)
    try:
        write_json(release / "shown.json", site, shown(site))
        entries = [textwrap.fill(" ".join([f"{owner}:", *(name for _, name in names)]), 100,
                                 subsequent_indent="    ", break_on_hyphens=False)
                   for owner, names in itertools.groupby(sorted(interface(site)), lambda x: x[0])]
        (release / "interface.txt").write_text("\n".join(entries) + "\n")
    finally:
        site.tear_down()


def record_approvals(folder, release):
    requests = {provider: requests_of(provider, folder) for provider in CASES}
    (release / "approvals.json").write_text(json.dumps(requests, indent=1) + "\n")


def record_ssh_cluster(folder, release):
    site = Site(folder)
    try:
        record = record_rollout(site.install())
    finally:
        site.tear_down()
    text = json.dumps(record, indent=1).replace(OUR_NAME, RECORDED_NAME)
    (release / "rollout.json").write_text(text + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recorded = record_state(Path(scratch) / "old")
        record_answers(Path(scratch) / "new", recorded)
        record_approvals(Path(scratch), recorded)
        record_ssh_cluster(Path(scratch) / "ssh", recorded)
