"""policy.after: production takes a commit once staging has run it well."""

import json
import os
import signal
from datetime import datetime

import pytest
import yaml

from fakes.tir_http import before
from support.git import commit
from support.plans import holds
from support.processes import wait_gone
from support.ssh_keys import new_key


class Pair:
    """`prod` and `staging`, which extend one template. `prod` comes first in every run."""

    def __init__(self, tenant):
        self.tenant = tenant
        self.template = {**tenant.spec, "kind": "Template"}
        del self.template["name"]
        self.staging = {}
        self.prod = {"policy": {"after": {"cluster": "staging"}}}

    def write(self):
        specs = self.tenant.repo / "specs"
        (specs / "base.yaml").write_text(yaml.safe_dump(self.template))
        for name in ("prod", "staging"):
            head = {"apiVersion": "sconverge/v1", "kind": "Cluster", "name": name,
                    "extends": "base.yaml"}
            (specs / f"{name}.yaml").write_text(yaml.safe_dump({**head, **getattr(self, name)}))

    def commit(self):
        self.write()
        return commit(self.tenant, write=False)

    def run(self, *arguments, status=0):
        self.write()
        return self.tenant.run(*arguments, status=status, write=False)

    def sync(self, *flags, status=3):
        """Returns the plan that is left for `prod`."""
        done = self.run("sync", "--repo", self.tenant.repo, "--format=json", "--allow-endpoint",
                        self.tenant.api.endpoint, *flags, status=status)
        return next(x for x in json.loads(done.stdout)["clusters"] if x["name"] == "prod")

    def why(self, *flags, status=3):
        plan = self.sync(*flags, status=status)
        assert set(holds(plan).values()) == {"after"}
        return plan["steps"][0]["hold"]["detail"]

    def cluster(self, name):
        return self.tenant.tir.only(name)

    def sizes(self):
        return self.cluster("staging").nodes, self.cluster("prod").nodes

    def let_time_pass(self, seconds):
        self.tenant.sql(
            f"UPDATE progress SET well_since = well_since - {seconds} WHERE well_since > 0")


@pytest.fixture
def pair(tenant):
    made = Pair(tenant)
    made.commit()
    made.sync(status=0)
    assert [x["cluster"] for x in tenant.history()] == ["staging", "prod"]
    made.prod["policy"]["after"]["soak"] = "24h"
    made.commit()
    made.sync(status=0)
    return made


def test_production_waits_for_the_soak_of_the_very_spec_that_it_is_to_take(pair):
    pair.template["workers"] = 3
    note = "once merged, it waits until staging has run this commit for 1d"
    assert note in pair.run("plan", "--base=HEAD").stdout
    pair.commit()
    assert "if it stays well, that is at its first pass from 20" in pair.why()
    assert pair.sizes() == (3, 2)
    assert "first pass from 20" in pair.run("plan").stdout
    assert "first pass from 20" in pair.run("status").stdout

    # Staging has soaked, but has skipped the newest commit.
    pair.let_time_pass(86400)
    pair.template["workers"] = 4
    pair.commit()
    assert "it has yet to converge" in pair.why("--cluster=prod")
    pair.tenant.api.inject("scale_cluster", before(400, "No"), times=None)
    assert "its last pass failed" in pair.why(status=1)
    pair.tenant.api.faults.clear()
    assert "first pass from" in pair.why()

    # Drift starts the soak again.
    pair.let_time_pass(86000)
    pair.cluster("staging").nodes = 3
    pair.why()
    pair.let_time_pass(1000)
    assert "first pass from" in pair.why() and pair.sizes() == (4, 2)

    # A day in which staging could not be read is no soak.
    pair.let_time_pass(86400)
    last = pair.tenant.sql("SELECT status FROM clusters WHERE name = 'staging'")[0][0]
    seen = json.loads(last)["plan"]["time"]
    pair.tenant.sql(f"UPDATE clusters SET status = replace(status, '{seen}', '{seen - 86400}')")
    pair.tenant.api.inject("list", before(400, "No"), times=None)
    pair.sync(status=1)
    pair.tenant.api.faults.clear()
    pair.sync()
    assert "first pass from" in pair.why()

    pair.let_time_pass(86400)
    pair.sync(status=0)
    assert pair.sizes() == (4, 4)

    # A spec that has soaked stays proven, so a change of production alone goes at once.
    pair.cluster("staging").nodes = 3
    pair.sync(status=0)
    pair.prod["workers"] = 5
    pair.commit()
    pair.sync(status=0)
    assert pair.sizes() == (4, 5)


def test_a_commit_cannot_loosen_its_own_wait_but_a_person_can(pair, serve):
    pair.template["workers"] = 3
    pair.prod["policy"]["after"]["soak"] = "0s"
    assert "loosens policy.after" in pair.run("plan", "--base=HEAD").stdout
    pair.commit()
    assert "loosens policy.after" in pair.why()
    pair.prod = {}
    pair.commit()
    assert "for 1d" in pair.why() and pair.sizes() == (3, 2)
    assert "does not heed policy.after" in pair.run("apply", "--yes").stdout
    assert pair.sizes() == (3, 3)

    pair.prod = {"policy": {"after": {"cluster": "staging", "soak": "2s"}}}
    pair.template["workers"] = 4
    revision = pair.commit()
    serve(pair.tenant).wait_converged(revision, "prod")
    staging, prod = pair.tenant.history()[-2:]
    assert (staging["cluster"], prod["cluster"]) == ("staging", "prod")
    waited = datetime.fromisoformat(prod["started"]) - datetime.fromisoformat(staging["ended"])
    assert waited.total_seconds() >= 2


def test_access_is_taken_away_and_daemons_are_started_without_waiting(cluster):
    keys = {name: new_key(cluster.folder, name) for name in ("stays", "goes")}
    cluster.spec.update(workers=1, sshKeys=dict(keys))
    cluster.apply()
    (cluster.repo / "specs/staging.yaml").write_text(
        yaml.safe_dump({**cluster.spec, "name": "staging"}))
    del cluster.spec["sshKeys"]["goes"]
    cluster.spec["policy"] = {"after": {"cluster": "staging"}}
    cluster.spec["slurmConf"]["KillWait"] = 61
    commit(cluster)
    pid = cluster.pid()
    os.kill(pid, signal.SIGKILL)
    wait_gone(pid)
    done = cluster.run("sync", "--repo", cluster.repo, "--cluster=lab", "--allow-local-access",
                       "--format=json", status=3)
    assert holds(json.loads(done.stdout)["clusters"][0]) == {"reconfigure KillWait": "after"}
    held = "".join(x.read_text() for x in cluster.home.glob("hosts/*/authorized_keys"))
    assert keys["stays"].split()[1] in held and keys["goes"].split()[1] not in held
    assert cluster.config()["KillWait"] == "30 sec"


def test_a_resume_after_a_failed_pass_makes_no_step_that_waits_for_staging(sites):
    site = sites(workers=1).boot_bare()
    site.spec["users"] = {"goes": {"uid": 3001}}
    site.apply()
    [path] = (site.repo / "specs").glob("*.yaml")
    staging = {"apiVersion": "sconverge/v1", "kind": "Cluster", "name": "staging",
               "provider": "local", "workers": 1}
    path.with_name("staging.yaml").write_text(yaml.safe_dump(staging))
    site.spec.update(users={"comes": {"uid": 3002}}, policy={"after": {"cluster": "staging"}})
    commit(site)
    # Taking access away does not wait, and so records this spec as the last writer's.
    site.run("sync", "--repo", site.repo, "--cluster", site.name, status=3)
    assert site.hosts["w1"].sh("getent shadow goes").split(":")[7] == "1"
    site.sql("""UPDATE clusters SET status = '{"plan": {"errors": ["no answer"]}}'""")
    for command in (["drain", "--reason=fan"], ["resume"]):
        site.run(*command, "--cluster", site.name, "--nodes=w1", write=False, cwd=site.shared)
    assert "comes:" not in site.hosts["w1"].sh("getent passwd")


def test_validate_refuses_unknown_names_and_circles(tenant):
    pair = Pair(tenant)
    pair.prod["policy"]["after"]["cluster"] = "stagin"
    text = pair.run("validate", status=1).stdout
    assert 'names "stagin", and no cluster' in text and 'did you mean "staging"' in text
    assert "warning: policy.after names" in pair.run("validate", "specs/prod.yaml").stdout
    pair.prod["policy"]["after"]["cluster"] = "staging"
    pair.staging = {"state": "absent"}
    assert "runs nothing" in pair.run("validate", status=1).stdout
    pair.staging = {"policy": {"after": {"cluster": "prod"}}}
    assert "circle: prod after staging after prod" in pair.run("validate", status=1).stdout
    pair.staging, pair.template["policy"] = {}, pair.prod["policy"]
    assert "circle: staging after staging" in pair.run("validate", status=1).stdout
    pair.staging = {"policy": {"after": None}}
    pair.run("validate")
