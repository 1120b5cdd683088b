"""What `validate` lets through means what the user meant."""

import subprocess

import pytest

from harness import SCONVERGE

CLEAN = """\
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
plan: {cpus: 4, memory: 512G}
workers: 2
partitions:
  batch: {nodes: ALL, MaxTime: "1:00:00", State: UP}
slurmConf: {KillWait: 60, MaxArraySize: 10001}
scripts: {prolog: {file: prolog.sh}}
policy: {jobs: requeue}
"""
PROLOG = "#!/bin/sh\nlogger start\nexit 0\n"
BLOCK = "|\n  # ours\n  killwait=60   # seconds\n\n  MaxArraySize = 10001"

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.rstrip().encode(),
    "quoted numbers": lambda text: text.replace(": 2\n", ': "2"\n').replace("60", "'60'").encode(),
    "letter case": lambda text: text.replace("requeue", "Requeue")
    .replace("State: UP", "STATE: up")
    .encode(),
    "GB": lambda text: text.replace("512G", "512GB").encode(),
    "GiB": lambda text: text.replace("512G", "512 GiB").encode(),
    "block": lambda text: text.replace("{KillWait: 60, MaxArraySize: 10001}", BLOCK).encode(),
}


def render(folder, save):
    (folder / "lab.yaml").write_bytes(save(CLEAN))
    (folder / "prolog.sh").write_bytes(save(PROLOG))
    done = subprocess.run(
        [SCONVERGE, "render", "--format", "json", "lab.yaml"], cwd=folder, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_mean_the_same(form, tmp_path):
    assert render(tmp_path, SAVED[form]) == render(tmp_path, str.encode)


def test_a_volume_is_mounted_whatever_its_paths_hold(cluster):
    odd = "it's \"a\" $(b) `c` #\\040 données"
    source = cluster.folder / odd
    source.mkdir()
    (source / "note").write_text("found")
    cluster.spec["volumes"] = {"odd": {"type": "bind", "source": str(source), "mount": f"/{odd}"}}
    cluster.apply()
    assert cluster.exec("srun", "--chdir=/", "cat", f"/{odd}/note") == "found"
    cluster.assert_converged()
