"""What each release promised and stored still holds. record.py writes a release's folder."""

import contextlib
import fcntl
import json
import re
import shutil
import socket
import sqlite3

import pytest

from fakes.forges import Chat
from support import postgres
from support.interface import interface
from support.release import RELEASES, Upgraded, shown
from support.service import chat_flags

FILLED_BY_MOVE = "homes", "provider_files"  # from the state folder's files


@pytest.fixture(params=sorted(path.parent.name for path in RELEASES.glob("*/state.sql")))
def unmoved(request, tmp_path):
    made = Upgraded(tmp_path, RELEASES / request.param)
    made.env.pop("SCONVERGE_DATABASE", None)
    yield made
    shutil.rmtree(made.state_dir / "local")  # or it would be destroyed, though it never ran
    made.tear_down()


@pytest.fixture(scope="module")
def server():
    with postgres.server() as folder:
        yield folder


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, unmoved):
    """As the release left it, and after `move-state`."""
    if request.param == "postgres":
        database = postgres.Database(request.getfixturevalue("server"))
        unmoved.env["SCONVERGE_DATABASE"] = database.url()
        unmoved.run("move-state")
    return unmoved


def fill_empty_tables(database):
    """With one row each, so that a table of a later format is moved with something in it."""
    for (table,) in list(database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")):
        if table not in FILLED_BY_MOVE and not list(database.execute(f"SELECT * FROM {table}")):
            columns = database.execute("SELECT name, type FROM pragma_table_info(?)", [table])
            row = [2**40 if kind == "INTEGER" else f"é'{name}" for name, kind in columns]
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)


def test_a_move_takes_every_row_and_leaves_no_second_state(unmoved, server):
    site, database = unmoved, postgres.Database(server)
    there = f"--database={database.url()}"
    assert "sconverge move-state" in site.run("status", there, status=1).stderr
    (site.state_dir / "locks").mkdir(exist_ok=True)
    with open(site.state_dir / "locks/llama", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "stop what is working on llama" in site.run("move-state", there, status=1).stderr
    site.run("history")  # which brings it to the newest format
    with contextlib.closing(sqlite3.connect(site.state_dir / "state.db")) as old, old:
        fill_empty_tables(old)
        old.executemany(
            "INSERT INTO events (cluster, started, ended, actor, ops, summary, result)"
            " VALUES ('llama', ?1, ?1, 'ops', 'pause', 'pause: ' || ?1, 'done')",
            [(2**32 + number,) for number in range(1000)])
    site.run("move-state", there)

    with contextlib.closing(sqlite3.connect(site.state_dir / "state.db.moved")) as old:
        for (table,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            found = old.execute(f"SELECT * FROM {table}")
            names = [column[0] for column in found.description]
            copied = database.sql(f"SELECT json_build_array({', '.join(names)}) FROM {table}")
            if table not in FILLED_BY_MOVE:
                assert sorted(repr(tuple(json.loads(row))) for (row,) in copied) == sorted(
                    map(repr, found))
    assert [row[0] for row in database.sql("SELECT * FROM homes")] == ["lab"]
    site.run("pause", "--reason=Moved", there)
    events = site.json("history", "--limit=2", there)["events"]
    assert [x["summary"] for x in events] == [f"pause: {2**32 + 999}", "pause: Moved"]
    assert "is kept in PostgreSQL" in site.run("pause", "--reason=x", status=1).stderr
    shutil.copy(site.state_dir / "state.db.moved", site.state_dir / "state.db")
    assert "is in use already" in site.run("move-state", there, status=1).stderr


def test_no_name_has_left_the_interface(unmoved):
    site = unmoved
    entries = re.findall(r"^(\S.*):((?:.*\n )*.*)", site.read("interface.txt"), re.MULTILINE)
    released = {(owner, name) for owner, names in entries for name in names.split()}
    assert released and sorted(released - interface(site)) == []


def without_new_keys(value, released):
    if isinstance(value, dict) and isinstance(released, dict):
        return {key: without_new_keys(value[key], released[key]) for key in released.keys() & value}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return list(map(without_new_keys, value, released))
    return value


def test_status_and_history_show_all_that_they_did(site):
    released = json.loads(site.read("shown.json"))
    assert without_new_keys(shown(site), released) == released


def test_what_tir_cannot_show_is_still_remembered(site):
    site.choose("llama")
    site.assert_converged()
    assert site.api.writes() == []


def test_the_applied_policy_still_judges_a_looser_one(site):
    site.choose("llama")
    site.spec.update(workers=3, policy={"approval": "never"})
    (step,) = site.apply_held()["steps"]
    assert step["hold"]["reason"] == "approval"


def test_a_purchase_with_no_reply_is_not_sent_again(site):
    site.choose("alpaca")
    (step,) = site.apply_held()["steps"]
    assert step["hold"]["reason"] == "manual"
    site.tir.catch_up()
    site.apply()
    assert site.api.writes() == [] and site.tir.only("alpaca").nodes == 4


def test_a_pause_holds_and_an_approval_counts(site):
    site.choose("vicuna")
    assert site.apply_held()["pausedBy"] == "pause" and site.api.writes() == []
    site.run("unpause", "--cluster=vicuna")
    site.apply()
    assert site.api.writes() == ["update_image"]


def test_a_service_without_git_keeps_to_its_stored_specs_and_knows_drift(site):
    site.choose("llama")
    site.tir.only().nodes = 1
    with site.service() as service:
        status = service.wait_held("behind")
    assert status["drifted"] and site.api.writes() == []


def test_the_chat_is_not_told_again_what_it_knows(site):
    """It knows that llama has converged. Nobody has said that vicuna has since."""
    site.choose("vicuna")
    site.run("unpause", "--cluster=vicuna")
    site.apply()
    with Chat() as chat, site.service(*chat_flags(site, chat)) as service:
        service.wait_converged(name="llama")
        service.wait(lambda: chat.lines("`vicuna` has converged"), "the chat is told")
    assert chat.lines("llama") == []


def test_marks_on_hosts_still_say_what_is_ours(site):
    """No daemon runs, so the marks are all that there is to see."""
    def changes():
        """But for those to the daemons and to this test's own slurm.conf."""
        return sorted((step["op"], step["target"], step["after"]) for step in site.plan()["steps"]
                      if step["op"] not in ("restart", "partition", "reconfigure")
                      or step["target"] == "note.txt")

    site.choose("lab")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        (site.state_dir / "local/lab/etc/slurm.conf").write_text(
            "ClusterName=lab\nSlurmctldHost=localhost(127.0.0.1)\n"
            f"SlurmctldPort={unanswered.getsockname()[1]}\nNodeName=workers-[0-1]\n")
        assert changes() == []
        for key in "volumes", "sshKeys", "files":
            del site.spec[key]
        site.spec["image"] = {"version": "v2"}
        assert changes() == [("image-update", "workers-[0-1]", "v2"),
                             ("reconfigure", "note.txt", None), ("ssh-keys", "login", None),
                             ("unmount", "scratch", None)]
