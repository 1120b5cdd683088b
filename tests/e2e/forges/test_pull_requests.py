"""`plan --base`, `validate --base`, and the formats for CI."""

import json
import re
import shlex
import xml.etree.ElementTree as xml

import pytest

from fakes.forges import GitHub
from support.checkout import KEYS, MARKUP, PARTITIONS, TIR, Checkout
from support.plans import ops, step_of


@pytest.fixture
def repo(tmp_path):
    return Checkout(tmp_path / "repo")


def codes(document):
    return sorted(each["code"] for each in document["diagnostics"])


def test_steps_cost_and_approval_under_the_stricter_policy(repo):
    plan = {"price": 1.5, "currency": "EUR"}
    repo.spec("lab", workers=4, plan=plan, policy={"approval": "jobs"})
    repo.commit()
    assert repo.markdown("--check").startswith("### sconverge: no changes\n")
    repo.spec("lab", workers=2, plan=plan, policy={"approval": "never"})
    lab = repo.compare("--check", status=3)["clusters"]["lab"]
    step = step_of(lab, "scale")
    assert (step["impact"], step["hold"]["reason"], step["jobs"]) == ("jobs", "approval", None)
    assert lab["cost"] == {"before": 6, "after": 3, "currency": "EUR"} and lab["digest"] is None
    assert "loosens its policy (approval jobs -> never)" in lab["notes"][0]
    assert "cost -3 EUR/h, -2,190 EUR/month" in repo.run("plan", "--base=HEAD").stdout
    assert repo.markdown().splitlines()[0] == (
        "### sconverge: 1 change in 1 cluster, impact jobs; 1 step to approve")
    assert not repo.state.exists()


@pytest.mark.parametrize("change, note", [
    ({"policy": {"paused": True}}, "policy.paused: "),
    ({"hooks": {"healthCheck": "#!/bin/sh\nmysql -phunter2"}}, "hooks.healthCheck is added"),
    ({"scripts": {"lifecycle": "#!/bin/sh\nmysql -phunter2"}}, "scripts.lifecycle is added"),
    ({"plan": {"price": 3}}, "plan.price: unset -> 3"),
    ({"labels": {"env": "prod"}}, "labels.env: unset -> prod"),
])
def test_a_change_without_a_step_is_a_note(repo, change, note):
    repo.spec("lab")
    repo.commit()
    repo.spec("lab", **change)
    text = repo.markdown("--check", status=3)
    assert note in text and "no changes" not in text and "hunter2" not in text
    plain = repo.run("plan", "--base=HEAD").stdout
    assert "no changes" not in plain
    if note.endswith(" is added"):
        (diff,) = repo.compare()["clusters"]["lab"]["diffs"]
        assert diff["target"] == note.split()[0]
        assert all("+mysql -p(hidden)\n" in each for each in (text, plain, diff["diff"]))


SSH = {"provider": {"type": "ssh", "controller": "ctl"}, "hosts": "n[1-4]", "sshKeys": KEYS}


def edited(repo, before, after):
    repo.spec("lab", **before)
    repo.commit()
    repo.spec("lab", **{**before, **after})
    document = repo.compare()
    return document["clusters"]["lab"], codes(document)


def test_prepaying_needs_approval_whatever_else_changes(repo):
    plan = {**TIR["plan"], "name": "GDC.8xH200", "billing": "6-month"}
    lab, _ = edited(repo, {**TIR, "hooks": {"reconfigure": "exit 0"}}, {"plan": plan})
    step = step_of(lab, "reconfigure")
    assert (step["impact"], step["hold"]["reason"]) == ("destructive", "approval")
    assert "about 17520000 INR" in step["note"] and "restarts every worker" in step["note"]


def test_another_project_is_another_cluster(repo):
    lab, found = edited(repo, TIR, {"provider": {**TIR["provider"], "project": 99}})
    assert ops(lab) == ["create", "partition"] and "cluster-moved" in found
    assert "tir (project 1234, Delhi) is not deleted" in lab["notes"][0]
    assert {"sshKeys: ops, spare", "volumes: work at /pfs"} <= set(lab["notes"])


@pytest.mark.parametrize("after, code", [
    ({"provider": {"type": "ssh", "controller": "ctl2"}}, "cluster-moved"),
    ({"users": {"u": {"uid": 2002}}}, "uid-changed"),
])
def test_what_cannot_be_done_in_place_is_warned_of(repo, after, code):
    assert edited(repo, {**SSH, "users": {"u": {"uid": 2001}}}, after)[1] == [code]


def test_dropping_the_default_partition_is_warned_of(repo):
    before = {**SSH, "partitions": {"main": {"nodes": "ALL", "default": True}}}
    assert edited(repo, before, {"partitions": {"main": {"nodes": "ALL"}}})[1] == [
        "default-partition-dropped"]


def test_a_copied_spec_that_keeps_its_workers_is_warned_of(repo):
    repo.spec("lab", **SSH)
    repo.commit()
    repo.spec("copy", **{**SSH, "provider": {"type": "ssh", "controller": "other"}},
              policy={"jobs": "cancel"})
    document = repo.compare()
    assert codes(document) == ["shared-worker"] * 2
    assert "looser than usual (jobs wait -> cancel)" in str(document["clusters"]["copy"]["notes"])


def test_spare_hosts_are_shown_beside_a_step(repo):
    lab, _ = edited(repo, SSH, {"hosts": "n[1-4],spare[1-9]", "workers": 3})
    assert ops(lab) == ["scale"] and lab["notes"][0].startswith("hosts")


def test_without_an_image_workers_keep_theirs(repo):
    imaged = {**SSH, "image": {"name": "Ubuntu Slurm"}, "hooks": {"image": "exit 0"}}
    lab, _ = edited(repo, imaged, {"image": None})
    assert ops(lab) == [] and "image.name: Ubuntu Slurm -> unset" in lab["notes"]


def test_naming_a_private_cluster_is_no_error_before_tir_is_asked(repo):
    lab, _ = edited(repo, TIR, {"reservation": "ours"})
    (step,) = lab["steps"]
    assert lab["errors"] == [] and "cannot move" in step["hold"]["detail"]


def test_another_machine_type_on_gcp_is_a_step(repo):
    gcp = {"provider": {"type": "gcp", "project": "my-project", "zone": "us-central1-a"},
           "plan": {"name": "a3-megagpu-8g"}}
    lab, _ = edited(repo, gcp, {"plan": {"name": "a3-highgpu-8g"}})
    assert step_of(lab, "reconfigure")["impact"] == "jobs"


def test_a_deletion_shows_over_an_invalid_base(repo):
    lab, _ = edited(repo, {"workers": "many"},
                    {"workers": 2, "state": "absent", "policy": {"approval": "never"}})
    assert step_of(lab, "delete")["hold"]["reason"] == "approval"


def test_a_cluster_with_a_broken_template_is_not_given_its_neighbours_errors(repo):
    repo.spec("lab")
    repo.commit()
    (repo.path / "specs/base.yaml").write_text("apiVersion: sconverge/v1\nkind: Template\nx: 1\n")
    repo.spec("lab", extends="base.yaml")
    repo.spec("other", workers="many")
    errors = repo.compare(status=1)["clusters"]["lab"]["errors"]
    assert [error.split(":")[0] for error in errors] == ["specs/base.yaml"]


@pytest.mark.parametrize("key, value", [
    ("JobCompPass", "hunter2"), ("JobCompLoc", "https://u:hunter2@es/x"),
    ("JobCompLoc", "https://u:hunter2/a@es/x"), ("JobCompLoc", "https://es/x?api_key=hunter2")])
def test_a_plan_shows_no_password(repo, key, value):
    lab, _ = edited(repo, {"slurmConf": {key: value}}, {"slurmConf": {key: value + "3"}})
    assert ops(lab) == ["reconfigure"] and "hunter2" not in json.dumps(lab) + repo.markdown()


@pytest.mark.parametrize("keys, code", [
    ({"volumes": {"v": {"type": "tmpfs", "mount": "/usr"}}}, "reserved-mount"),
    ({"volumes": {"v": {"type": "tmpfs", "mount": "/var/spool/slurmd", "options": "noexec"}}},
     "reserved-mount"),
    ({"volumes": {"v": {"type": "nfs", "mount": "/home"}}}, "missing-key"),
    ({"volumes": {"v": {"type": "nfs", "source": "/export", "mount": "/home"}}}, "bad-value"),
    ({"volumes": {"v": {"type": "nfs", "source": "s:/e", "mount": "/usr/local"}}}, None),
    ({"slurmVersion": "24.11", "slurmConf": {"SelectType": "select/cons_res"}}, "slurm-conflict"),
])
def test_what_would_break_a_site_is_refused(repo, keys, code):
    repo.spec("lab", **SSH, **keys)
    done = repo.run("validate", "--format=json", status=1 if code else 0)
    assert codes(json.loads(done.stdout)) == ([code] if code else [])


def test_clusters_that_come_go_and_move(repo):
    paths = {name: repo.spec(name) for name in ["deleted", "vanished", "moved", "switched"]}
    repo.spec("mended", workers="many")
    repo.commit()
    repo.spec("added")
    repo.spec("deleted", state="absent")
    repo.spec("switched", **TIR, partitions={})
    repo.spec("mended")
    paths["vanished"].unlink()
    paths["moved"].rename(repo.path / "specs" / "elsewhere.yml")
    document = repo.compare()
    plans = document["clusters"]
    assert {name: ops(plan) for name, plan in plans.items()} == {
        "added": ["create"], "deleted": ["delete"], "switched": ["create"],
        "vanished": [], "moved": [], "mended": []}
    assert step_of(plans["deleted"], "delete")["hold"]["reason"] == "approval"
    assert "not deleted" in plans["switched"]["notes"][0]
    assert "invalid in the base" in plans["mended"]["notes"][0]
    assert plans["moved"]["notes"] == [] and "moved from" in document["notes"][0]
    assert codes(document) == ["provider-changed", "spec-vanished"]
    assert codes(repo.compare("--cluster=vanished")) == ["spec-vanished"]
    assert ops(repo.compare("specs/elsewhere.yml")["clusters"]["moved"]) == []

    paths["vanished"].write_text("apiVersion: sconverge/v1\nname: [")
    assert "spec-vanished" not in codes(repo.compare(status=1))
    assert repo.markdown(status=1).startswith("### sconverge: invalid")


def test_a_fix_of_an_invalid_base_shows_what_else_it_changes(repo):
    path = repo.spec("lab", workers=4)
    repo.commit()
    path.write_text("apiVersion: sconverge/v1\nname: [")
    repo.commit()
    repo.spec("lab", workers="many")
    repo.commit()
    repo.spec("lab", workers=2)
    plan = repo.compare()["clusters"]["lab"]
    assert step_of(plan, "scale")["summary"].startswith("4 -> 2 workers")
    assert "where it was last valid" in plan["notes"][-1]


def test_first_specs_and_a_label_that_leaves_the_selector(repo):
    (repo.path / "README").write_text("Clusters\n")
    repo.commit()
    repo.spec("lab", labels={"env": "prod"})
    assert ops(repo.compare()["clusters"]["lab"]) == ["create"]
    repo.commit()
    repo.spec("lab", labels={"env": "dev"}, state="absent")
    assert ops(repo.compare("--selector=env=prod")["clusters"]["lab"]) == ["delete"]


def test_a_committed_cluster_keeps_its_size_and_plan(repo):
    committed = {**TIR["plan"], "billing": "3-month"}
    repo.spec("train", **{**TIR, "plan": committed}, scripts={"lifecycle": "#!/bin/sh\ntrue"})
    repo.commit()
    repo.spec("train", **{
        **TIR, "plan": {**committed, "name": "GDC.8xH200"}, "workers": 3,
        "scripts": {"lifecycle": "#!/bin/sh\nfalse"}, "sshKeys": {"ops": KEYS["ops"]},
        "volumes": {"work": {"type": "pfs", "mount": "/pfs2"}},
        "provider": {**TIR["provider"], "account": 99}})
    plan = repo.compare(status=1)["clusters"]["train"]
    assert {step["op"] for step in plan["steps"] if step["failure"]} == {"scale", "reconfigure"}
    assert {step["op"]: step["impact"] for step in plan["steps"] if not step["failure"]} == {
        "mount": "jobs", "unmount": "jobs", "ssh-keys": "none"}
    assert "provider.account: unset -> 99" in plan["notes"]
    done = repo.run("validate", "--base=HEAD", "--strict", "--format=json", status=1)
    assert {"committed-plan", "committed-scale", "lifecycle-changed"} <= set(
        codes(json.loads(done.stdout)))
    repo.run("validate", "--base=HEAD")


def test_a_branch_that_is_behind_undoes_nothing_and_a_shallow_clone_says_what_to_fetch(
        repo, tmp_path):
    repo.spec("lab")
    repo.spec("other")
    fork = repo.commit()
    repo.git("checkout", "-q", "-b", "change")
    repo.spec("lab", workers=3)
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.spec("other", workers=5)
    repo.spec("lab", labels={"env": "prod"})
    repo.commit()
    document = repo.compare("--rev=change", base="main")
    assert document["base"] == fork and "behind main" in document["notes"][0]
    assert ops(document["clusters"]["other"]) == [] == document["clusters"]["other"]["notes"]
    assert "changed this cluster too" in document["clusters"]["lab"]["notes"][0]

    repo.git("checkout", "-q", "--detach")
    repo.git("merge", "-q", "--no-edit", "change")
    merged = repo.compare(base="HEAD^1")["clusters"]
    assert (ops(merged["lab"]), merged["lab"]["notes"], ops(merged["other"])) == (["scale"], [], [])

    for number, base in enumerate(["origin/main", "HEAD^", fork, "main"]):
        path = tmp_path / f"clone-{number}"
        repo.git("clone", "-q", "--depth=1", "-b", "change", f"file://{repo.path}", str(path))
        clone = Checkout(path)
        said = clone.run("plan", "--base", base, status=1).stderr
        clone.git(*shlex.split(said.split("This fetches it: git ")[1]))
        document = clone.compare(base=base)
        assert ops(document["clusters"]["lab"]) == ["scale"]
        assert ("--unshallow" in str(document["notes"])) == base.endswith("main")


def test_nothing_outside_the_repository_is_read(repo, tmp_path):
    (tmp_path / "outside").write_text("outside-text")
    repo.spec("lab")
    repo.commit()
    (repo.path / "specs" / "link").symlink_to("../../outside")
    (repo.path / "specs" / "linked.yaml").symlink_to("../../outside")
    for name in ["../../outside", str(tmp_path / "outside"), "link", "../.git/config"]:
        repo.spec("lab", files={"motd": {"file": name}})
        repo.commit()
        for side in [], ["--rev=HEAD"]:
            done = repo.run("plan", "--base=HEAD^", "--format=json", *side, status=1)
            assert "outside-text" not in done.stdout + done.stderr
            assert json.loads(done.stdout)["clusters"][0]["errors"]


def test_live_contacts_and_runs_nothing_that_the_head_names(repo, tmp_path):
    calls, ran = tmp_path / "calls", tmp_path / "ran"
    (tmp_path / "bin").mkdir()
    ssh = tmp_path / "bin" / "ssh"
    ssh.write_text(f'#!/bin/sh\n{{ echo "$@"; cat; }} >>{calls}\nexit 255\n')
    ssh.chmod(0o755)
    repo.env["PATH"] = f"{ssh.parent}:{repo.env['PATH']}"
    repo.spec("lab", hosts="w[1-2]", provider={"type": "ssh", "controller": "trusted"})
    repo.spec("train", **TIR)
    repo.commit()
    script = f"#!/bin/sh\ntouch {ran} # proposed"
    with GitHub() as endpoint:
        provider = {"type": "ssh", "controller": "proposed", "confDir": "/proposed",
                    "ssh": {"jumpHost": "proposed"}, "commands": {"restartWorker": "proposed"}}
        repo.spec("lab", hosts="w1,proposed1", provider=provider, files={"proposed": "proposed"},
                  hooks={"healthCheck": script}, scripts={"prolog": script})
        repo.spec("fresh", hosts="proposed[2-3]", provider={**provider, "controller": "proposed9"})
        repo.spec("train", **{**TIR, "provider": {**TIR["provider"], "endpoint": endpoint.url}})
        repo.run("validate", "--base=HEAD")
        repo.run("render")
        repo.compare()
        assert not calls.exists()
        plan = repo.compare("--live", status=1)["clusters"]["lab"]
        assert endpoint.requests == []
    assert "jobs are unknown" in plan["errors"][0]
    assert "trusted" in calls.read_text() and "proposed" not in calls.read_text()
    assert not ran.exists() and not repo.state.exists()

    # Over an invalid base, it connects as the last valid spec says.
    calls.unlink()
    repo.spec("lab", hosts="w[1-2]", provider=provider, wrkers=2)
    repo.commit()
    repo.spec("lab", hosts="w1", workers=1, provider=provider)
    plan = repo.compare("--live", "--cluster=lab", status=1)["clusters"]["lab"]
    assert "jobs are unknown" in plan["errors"][0]
    assert "trusted" in calls.read_text() and "proposed" not in calls.read_text()


def test_live_lists_the_jobs_in_the_way_and_changes_nothing(cluster):
    cluster.apply()
    repo = Checkout(cluster.repo)
    repo.commit()
    cluster.submit("-w", "workers-0")
    job = cluster.submit("-w", "workers-2", "-t", "30", "-J", "[a](b)").wait_running()
    ran = cluster.shared / "ran"
    cluster.spec.update(workers=2, hooks={"release": f"#!/bin/sh\ntouch {ran}"})
    database = {path: path.read_bytes() for path in cluster.state_dir.glob("*.db")}
    done = cluster.run("plan", "--base=HEAD", "--live", "--format=json")
    (plan,) = json.loads(done.stdout)["clusters"]
    assert [each["id"] for each in step_of(plan, "scale")["jobs"]] == [job.id]
    text = cluster.run("plan", "--base=HEAD", "--live", "--format=markdown").stdout
    assert "1 job of 1 user in the way" in text.splitlines()[0]
    assert "its time limit ends at" in text
    assert "[a](b)" in text and "[a](b)" not in outside_code(text)
    assert database and database == {path: path.read_bytes() for path in database}
    assert cluster.drained() == [] and not ran.exists()
    assert "1 job of 1 user" in cluster.run("plan", "--format=markdown").stdout


def outside_code(markdown):
    text = re.sub(r"(?ms)^(`{3,})diff\n.*?^ {0,3}\1`*$", "", markdown)
    return re.sub(r"`[^`|\n]*`", "", text)


def test_a_specs_text_stays_text_in_every_format(repo):
    repo.spec("lab")
    repo.commit()
    repo.spec("lab", plan={"name": MARKUP}, labels={"a": MARKUP})
    name = f"::error::{MARKUP}\n::stop-commands::x,line=9.yaml"
    (repo.path / name).write_text(
        f"apiVersion: sconverge/v1\nkind: Cluster\nname: '{MARKUP}'\n\"\\n::x {MARKUP}\": 1\n")
    outputs = {}
    for command, formats in ("plan", "text json markdown"), ("validate", "text json junit github"):
        for each in formats.split():
            done = repo.run(command, ".", "--base=HEAD", f"--format={each}", status=1)
            outputs[each] = done.stdout
            logged = done.stderr + ("" if each == "github" else done.stdout)
            assert "##[" not in logged and not re.search(r"(?m)^\s*::", logged), each
    assert "<img" in outputs["markdown"]
    assert not re.search(r"[<@\[`]", outside_code(outputs["markdown"]))
    diagnostics = json.loads(outputs["json"])["diagnostics"]
    assert any(MARKUP in each["file"] for each in diagnostics)
    *annotations, _verdict = outputs["github"].splitlines()
    assert len(annotations) == len(diagnostics)
    for line in annotations:
        assert re.match(r"::(error|warning) file=[^:,]+(,(line|col|endColumn)=\d+)*,title=", line)
    assert MARKUP in xml.fromstring(outputs["junit"]).find(".//failure/..").get("file")


def test_a_files_diff_is_in_every_format_and_stays_text(repo):
    before = {"files": {"cgroup.conf": "ConstrainCores=no\nConstrainDevices=yes\n"}}
    after = {"files": {"cgroup.conf": "ConstrainCores=yes\nConstrainDevices=yes\n"},
             "scripts": {"epilog": f"#!/bin/sh\n```\n{MARKUP}\nmysql -phunter2\n"}}
    lab, _ = edited(repo, before, after)
    steps = {step["target"]: step for step in lab["steps"]}
    hunk = "@@ -1,2 +1,2 @@\n-ConstrainCores=no\n+ConstrainCores=yes\n ConstrainDevices=yes\n"
    assert steps["cgroup.conf"]["diff"] == "--- a/cgroup.conf\n+++ b/cgroup.conf\n" + hunk
    assert (steps["scripts.epilog"]["action"], steps["Epilog"]["diff"]) == ("add", None)
    markdown, text = repo.markdown(), repo.run("plan", "--base=HEAD").stdout
    assert "2 changes" in markdown.splitlines()[0] and ", and sets Epilog" in markdown
    assert f"```diff\n{hunk}```" in markdown and "      +ConstrainCores=yes\n" in text
    assert "<img" in markdown and not re.search(r"[<@\[`]", outside_code(markdown))
    assert all("hidden text above is new" in each for each in (markdown, text, json.dumps(lab)))
    assert "+mysql -p(hidden)" in text and "hunter2" not in json.dumps(lab) + markdown + text


def test_sealing_a_file_does_not_show_it(repo):
    (repo.path / "seal.pub").write_text(repo.run("keygen", "../key").stdout)
    sealed = repo.run("seal", "--cluster=lab", "--field=files.site.conf",
                      input="hunter2\n").stdout
    lab, _ = edited(repo, {**SSH, "files": {"site.conf": "hunter2\n"}},
                    {"files": {"site.conf": {"sealed": sealed.strip()}}})
    assert len(lab["steps"]) == 2 and "hunter2" not in json.dumps(lab)


@pytest.mark.long
def test_huge_diffs_displace_neither_steps_nor_each_other(repo):
    files = {f"{name}.txt": "`" * 300 + "\n" + f"{name} é\n" * 20000 for name in "abc"}
    files.update({f"more-{number}.txt": "line\n" * 500 for number in range(120)})
    edited(repo, {"workers": 3}, {"workers": 2, "files": files})
    text = repo.markdown()
    assert len(text.encode()) <= 60000 and "124 changes" in text.splitlines()[0]
    assert all(part in text for part in ("- scale", "more-119.txt", "+a é", "+b é", "+c é"))
    assert re.search(r"Cut to fit a comment: \d+ diffs", text.splitlines()[-1])


SUDOER = {"uid": 2001, "groups": ["sudo"], "sshKeys": {"laptop": KEYS["ops"]}}


@pytest.mark.parametrize("before, after, whom", [
    ({}, {"users": {"mei": SUDOER}}, "mei, by the group sudo"),
    ({"users": {"mei": {**SUDOER, "groups": []}}}, {"users": {"mei": SUDOER}},
     "mei, by the group sudo"),
    ({"users": {"mei": SUDOER}}, {"users": {"mei": {**SUDOER, "sshKeys": {"a": KEYS["spare"]}}}},
     "the SSH key a of mei, who is in the group sudo"),
    ({"sshKeys": {"ops": KEYS["ops"]}}, {"sshKeys": KEYS}, "the SSH key spare"),
    ({}, {"sshKeys": {"ops": KEYS["ops"]}}, None),
    ({}, {"users": {"mei": {**SUDOER, "groups": ["video"]}}}, None),
    ({"users": {"mei": SUDOER}}, {"users": {}}, None),
])
def test_a_change_of_access_is_one_row_and_root_is_called_out(repo, before, after, whom):
    (step,) = edited(repo, {**SSH, "workers": 4, **before}, after)[0]["steps"]
    assert step["grantsRoot"] == whom
    assert repo.markdown().splitlines()[0].split(";")[0] == (
        f"### sconverge: 1 change in 1 cluster, {'**grants root**' if whom else 'impact none'}")
    if not before and "users" in after:
        assert step["nodes"] == ["ctl", "n1", "n2", "n3", "n4"] and "laptop" in step["summary"]


def test_a_new_slurm_admin_is_called_out(repo):
    def levels(**users):
        return {"accounting": {"accounts": {"ops": {"users": ["mei", "ravi", "ana"]}}, "users": {
            name: {"adminLevel": level} for name, level in users.items()}}}

    lab, _ = edited(repo, levels(ana="admin"), levels(ana="admin", mei="Admin", ravi="operator"))
    assert [step["grantsRoot"] for step in lab["steps"] if step["grantsRoot"]] == [
        "mei, by Slurm's adminLevel admin"]
    assert "**grants root**" in repo.markdown().splitlines()[0]


def test_regrouping_is_one_note_and_hides_no_price(repo):
    plan = {"cpus": 8, "memory": "8G", "price": 1}
    sets = {"a": {"hosts": "n[1-2]", "plan": plan}, "b": {"hosts": "n[3-4]", "plan": dict(plan)}}
    note = "node sets: workers (n[1-4]) -> a (n[1-2]), b (n[3-4])"
    lab, _ = edited(repo, {**SSH, "workers": None, "plan": plan},
                    {"hosts": None, "plan": None, "nodeSets": sets})
    assert (lab["steps"], lab["notes"]) == ([], [note])
    sets["b"]["plan"]["price"] = 2
    repo.spec("lab", **{**SSH, "hosts": None, "workers": None}, nodeSets=sets)
    assert repo.compare()["clusters"]["lab"]["notes"] == [note, "nodeSets.b.plan.price: 1 -> 2"]


def test_a_step_names_its_window_and_the_nodes_that_it_drains(repo):
    window = {"days": ["sat", "sun"], "from": "22:00", "to": "06:00", "timeZone": "Asia/Kolkata"}
    lab, _ = edited(repo, {"policy": {"windows": [window, {"date": "2099-01-05"}]}},
                    {"slurmConf": {"ProctrackType": "proctrack/cgroup", "KillWait": 9}})
    harmless, step = lab["steps"]
    assert harmless["hold"] is None and step["note"] == "drains every node first (workers-[0-1])"
    assert step["hold"] == {"reason": "window", "detail":
                            "waits for a window once merged: sat,sun 22:00-06:00 Asia/Kolkata"
                            " or 2099-01-05 00:00-24:00 UTC"}
    assert repo.markdown().splitlines()[0].endswith("; 1 step waiting for a window")


def test_steps_whose_approval_depends_on_jobs_are_named(repo):
    def limit(time):
        return {"main": {"nodes": "ALL", "default": True, "maxTime": time}}

    before = {"policy": {"approval": "jobs"}, "partitions": limit("2:00:00")}
    repair = {"nodes": "ALL", "startTime": "2099-01-05T08:00", "duration": "4:00:00",
              "flags": ["maint"]}
    lab, _ = edited(repo, before,
                    {"slurmReservations": {"repair": repair}, "partitions": limit("1:00:00")})
    assert lab["notes"] == ["may need approval once merged, depending on the jobs at that time: "
                            "partition main, reservation repair"]
    repo.spec("lab", **{**before, "partitions": limit("3:00:00")})
    assert repo.compare()["clusters"]["lab"]["notes"] == []


def test_annotations_and_junit(repo):
    repo.spec("good")
    repo.spec("lab", wrokers=1)
    env = {"GITHUB_WORKSPACE": str(repo.path.parent)}
    first = repo.run("validate", "--format=github", status=1, env=env).stdout.splitlines()[0]
    assert first.startswith("::error file=repo/specs/lab.yaml,line=11,col=1,endColumn=7,title=")
    assert "%0Ahint: " in first
    (suite,) = xml.fromstring(repo.run("validate", "--format=junit", status=1).stdout)
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [len(case) for case in suite] == [0, 1] and suite[0].get("name") == "good"


def test_markdown_fits_a_comment_and_keeps_the_gravest(repo):
    names = [f"lab-{number}" for number in range(45)]
    for name in [*names, "zoo"]:
        repo.spec(name)
    repo.commit()
    partitions = {f"partition-{number}": {"nodes": "ALL"} for number in range(80)}
    partitions.update(PARTITIONS)
    for name in names:
        repo.spec(name, partitions=partitions)
    repo.spec("zoo", state="absent")
    repo.spec("broken", **{f"{'é' * 100}{number}": 1 for number in range(60)})
    text = repo.markdown(status=1)
    assert len(text.encode()) <= 60000 and "3601 changes in 46 clusters" in text.splitlines()[0]
    assert "- delete      zoo" in text
    assert re.search(r"Cut to fit a comment: \d+ more lines", text)
    assert re.search(r"Cut to fit a comment: \d+ more clusters", text.splitlines()[-1])
