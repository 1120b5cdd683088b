"""Three instances on PostgreSQL, under faults. FAILOVER_SEED and FAILOVER_FAULTS choose the run.

Each round commits a change to every cluster while a job runs, waits until an instance has
journalled a part of it, and then kills that instance, freezes it or cuts it off from the database.
"""

import concurrent.futures
import ctypes
import json
import os
import random
import re
import sys
import time

import pytest
import yaml

from fakes.tir import API_KEY, TOKEN
from fakes.tir_http import Api
from support.git import commit
from support.instances import Instance
from support.service import secret_file
from support.wait import wait_until

SEED = int(os.environ.get("FAILOVER_SEED", 1))
FAULTS = int(os.environ.get("FAILOVER_FAULTS", 3))
TAKEOVER_SECONDS = 15
CLOUDS = ["llama", "alpaca", "vicuna"]
SECRET = "the-secret-of-the-webhook"
CLONE_NEWNET = 0x40000000
# With PR_SET_CHILD_SUBREAPER, the daemons that keep ssh's connections freeze with their instance.
# So, as when a machine is lost, the controller's lock is not given back, and has to run out.
KEEP_ORPHANS = [sys.executable, "-Sc", "import ctypes, os, sys;"
                "ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); os.execv(sys.argv[1], sys.argv[1:])"]

AUDIT = """
    CREATE TABLE audit (at float8, cluster text, instance text, expires float8);
    GRANT INSERT ON audit TO PUBLIC;
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO audit VALUES (extract(epoch FROM clock_timestamp()), NEW.name,
                                  current_setting('application_name'), NEW.expires / 1000.0);
        RETURN NEW;
    END $$;
    CREATE TRIGGER audit AFTER INSERT OR UPDATE ON leases FOR EACH ROW EXECUTE FUNCTION audit();
"""
# An ssh that was frozen as it started, and has outlived its pass, is not logged: its parent is then
# the supervisor, which leads the session, or the pass's zombie. A writer first reads ssh's settings
# and asks for the controller's lock. Once it has that, it sends scripts.
LOG_SSH = """
    now=$(date +%s.%N)
    case "$*" in *" -G "* | *"(process "*) kind=other ;; *) kind=script ;; esac
    read -r pid name state _ _ session _ </proc/$PPID/stat
    [ "$name" != "(sconverge)" ] || [ $pid = $session ] || [ $state = Z ] ||
        echo "$now,$INSTANCE,$kind" >>{log}
    exec $real "$@"
"""


class WatchedApi(Api):
    """Each instance adds its name to the token. Purchases take a while, so faults land in them."""

    def __init__(self, tir, dice):
        super().__init__(tir)
        self.contacts = []
        self.purchases = []
        self.inject("scale_cluster", self.buy_slowly, times=None)
        self.dice = dice

    def respond(self, method, target, headers, body):
        token, _, instance = headers["Authorization"].partition("+")
        headers.replace_header("Authorization", token)
        if found := re.search(r"/cluster/(\d+)/", target):
            self.contacts.append((time.time(), self.tir.clusters[int(found[1])].name, instance))
        return super().respond(method, target, headers, body)

    def buy_slowly(self, request, serve):
        self.purchases.append(self.tir.clusters[request.cluster].name)
        reply = serve()
        time.sleep(self.dice.uniform(0, 0.3))
        return reply


def in_namespace(name, make):
    """A socket stays in the network namespace of the thread that made it."""
    def enter_and_make():
        with open(f"/run/netns/{name}") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
        return make()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(enter_and_make).result()


class Fleet:
    """A cluster of real Slurm hosts, and some on the TIR stand-in, in one repository."""

    def __init__(self, site, tenant, database, dice):
        self.site, self.tenant, self.database = site, tenant, database
        tenant.api.stop()
        tenant.tir.free_nodes = 10_000
        self.api = tenant.api = in_namespace(
            site.network.hub, lambda: WatchedApi(tenant.tir, random.Random(dice.random())))
        tenant.spec["provider"]["endpoint"] = self.api.endpoint
        site.env = {**tenant.env, **site.env, "SCONVERGE_DATABASE": database.url()}
        site.env = {k: v for k, v in site.env.items() if not k.lower().endswith("_proxy")}
        site.env.update(E2E_API_KEY=API_KEY, E2E_AUTH_TOKEN=TOKEN, https_proxy=self.api.url)
        self.hook = site.hook("image")
        self.ssh_log = site.shared / "ssh.log"
        self.round = 0

    def commit(self):
        self.site.spec["image"] = {"version": f"v{self.round}"}
        self.site.spec["partitions"]["main"]["maxTime"] = f"{self.round + 1}:00:00"
        for name in CLOUDS:
            spec = {**self.tenant.spec, "name": name, "workers": 1 + self.round}
            (self.site.repo / f"specs/{name}.yaml").write_text(yaml.safe_dump(spec))
        self.round += 1
        return commit(self.site)

    def leases(self):
        rows = self.database.sql("SELECT * FROM audit ORDER BY at")
        return [(float(at), cluster, who, float(end)) for at, cluster, who, end in rows]

    def contacts(self, *kinds):
        """(time, cluster, instance) of each request to TIR, and each call of ssh of those kinds."""
        calls = [line.split(",") for line in self.ssh_log.read_text().splitlines()]
        return sorted(self.api.contacts + [(float(at), self.site.name, who)
                                           for at, who, kind in calls if kind in kinds])

    def wait_takeover(self, victim, since):
        """The seconds until others have leased each of its clusters, and until they read each."""
        holders = {cluster: who for at, cluster, who, _ in self.leases() if at <= since}
        lost = {cluster for cluster, who in holders.items() if who == victim.name}

        def slowest(events):
            first = {}
            for at, cluster, who, *_ in events:
                if at > since and cluster in lost and who != victim.name:
                    first.setdefault(cluster, at - since)
            return first.keys() == lost and max(first.values())

        read = wait_until(lambda: slowest(self.contacts("script")), "the others take over")
        return slowest(self.leases()), read

    def wait_converged(self, revision):
        """As an admin would, it resolves a purchase that was journalled and never reached TIR."""
        def converged():
            done = self.site.run("status", "--format=json", write=False)
            self.statuses = json.loads(done.stdout)["clusters"]
            for status in self.statuses:
                if any(x["hold"] and "is unknown" in x["hold"]["detail"] for x in status["steps"]):
                    if self.api.purchases.count(status["name"]) < self.round - 1:
                        self.site.run("resolve", "--cluster", status["name"], status=None)
            return all(x["status"] == "converged" and x["appliedRevision"] == revision
                       for x in self.statuses)

        try:
            wait_until(converged, "the fleet converges", 240)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{json.dumps(self.statuses, indent=1)}") from None

    def assert_only_holders_worked(self):
        """Whoever reached a cluster had its lease, and no lease was taken from a live holder."""
        leases, contacts = self.leases(), self.contacts("script", "other")
        for name in self.site.name, *CLOUDS:
            rows = [row for row in leases if row[1] == name]
            for (_, _, before, end), (at, _, after, _) in zip(rows, rows[1:]):
                assert before == after or end <= at + 0.001, (name, before, after, at)
            reached = [(at, who) for at, cluster, who in contacts if cluster == name and who]
            assert reached
            for at, who in reached:
                _, _, holder, end = [row for row in rows if row[0] <= at][-1]
                assert holder == who and at < end, (name, who, at, holder, end)


def wait_journalled(instances, seen, name):
    """The instance that first logs an operation on that cluster. It logs it before it starts it."""
    deadline = time.monotonic() + 240
    while time.monotonic() < deadline:
        for instance, length in zip(instances, seen):
            if re.search(rf"\b{name}\b.* (scale|drain|reconfigure|partition)",
                         instance.service.log()[length:]):
                return instance
        time.sleep(0.002)
    raise AssertionError(f"nothing was started on {name}")


@pytest.mark.long
def test_instances_that_are_killed_frozen_and_cut_off(sites, tenant, database, stack):
    dice = random.Random(SEED)
    site = sites(workers=2).boot_bare()
    fleet = Fleet(site, tenant, database, dice)
    first = fleet.commit()
    site.apply()
    database.sql(AUDIT)
    site.wrap("ssh", LOG_SSH.format(log=fleet.ssh_log))
    webhook = ["--webhook-secret-file", secret_file(site.folder, "secret", SECRET)]
    instances = []
    for name in "abc":
        env = {"INSTANCE": name, "E2E_AUTH_TOKEN": f"{TOKEN}+{name}"}
        instances.append(Instance(name, site, database, "--allow-endpoint", fleet.api.endpoint,
                                  *webhook, env=env, interval="1m", prefix=KEEP_ORPHANS))
        stack.callback(instances[-1].tear_down)
        instances[-1].start()
    fleet.wait_converged(first)

    deck = []
    for _ in range(FAULTS):
        deck = deck or dice.sample([Instance.kill, Instance.freeze, Instance.cut], 3)
        fault = deck.pop()
        for instance in instances:
            instance.wait_among(3)
        job = site.submit().wait_running()
        seen = [len(instance.service.log()) for instance in instances]
        revision = fleet.commit()
        told = dice.choice(instances).service
        assert in_namespace(site.network.hub, lambda: told.request(
            "/webhook", b"{}", headers={"X-Gitlab-Token": SECRET}))[0] == 202
        cluster = dice.choice([site.name, dice.choice(CLOUDS)])
        victim = wait_journalled(instances, seen, cluster)
        time.sleep(dice.choice([0, 0, dice.uniform(0, 1)]))
        since = time.time()
        fault(victim)
        leased, read = fleet.wait_takeover(victim, since)
        print(f"seed {SEED}: {fault.__name__} {victim.name} amid {cluster}; leased after "
              f"{leased:.1f} s, read after {read:.1f} s")
        # Beside the other tests, only the leases' time is sure not to depend on the load.
        assert (read if "FAILOVER_FAULTS" in os.environ else leased) <= TAKEOVER_SECONDS
        # It comes back amid the others' work.
        job.finish()
        victim.heal()
        fleet.wait_converged(revision)
        assert sorted(fleet.api.purchases) == sorted(CLOUDS * (fleet.round - 1))
        assert [tenant.tir.only(name).nodes for name in CLOUDS] == [fleet.round] * len(CLOUDS)
        assert site.drained() == []

    assert {f"{node} v{FAULTS}" for node in site.workers} <= set(fleet.hook.calls())
    fleet.assert_only_holders_worked()
