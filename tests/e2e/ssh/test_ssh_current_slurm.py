"""What sites use with current releases: auth/slurm with sackd, configless, and dynamic nodes."""

import base64
import json

import pytest
import yaml

from support.jobs import Stream
from support.plans import ops
from support.processes import said
from support.require import require_programs
from support.slurm import require_release, slurm_release
from support.ssh import AUTH_SLURM, COMMANDS
from support.wait import wait_until

pytestmark = pytest.mark.slurm

KEY = "the site's own slurm.key, which must never be shown"
JWK = base64.urlsafe_b64encode(b"the site's own key in slurm.jwks, never to be shown").decode()
JWKS = json.dumps({"keys": [{"alg": "HS256", "kty": "oct", "kid": "one", "k": JWK}]})


@pytest.fixture
def sack_sites(sites):
    require_release((23, 11), "auth/slurm exists")
    require_programs("sackd")
    return sites


def import_spec(site):
    """Makes the imported spec the site's, and returns all that import printed."""
    done = site.run("import", "--ssh", "ctl", "--login-nodes", "login", write=False)
    site.spec = yaml.safe_load(done.stdout)
    site.spec["provider"]["commands"] = COMMANDS
    return said(done)


def key_of(host, name="slurm.key"):
    """Its owner, mode and digest."""
    return host.sh(f"cd /etc/slurm && stat -c '%U %a' {name} && sha256sum <{name}").split()[:3]


def run_from_login(site, count):
    script = f"srun -N{count} -I60 printenv SLURMD_NODENAME </dev/null"
    return sorted(site.hosts["login"].sh(script).split())


def assert_no_key_in(site, *texts):
    stored = [path.read_bytes() for path in site.state_dir.rglob("*") if path.is_file()]
    for secret in (KEY.encode(), JWK.encode(), base64.b64encode(KEY.encode())[:40]):
        assert not any(secret in each for each in stored + [text.encode() for text in texts])


def test_a_cluster_is_made_and_kept_with_no_munge(sack_sites):
    site = sack_sites()
    for host in site.hosts.values():
        host.remove_munge()
    site.hosts["w3"].write_slurm_key(JWKS, "slurm.jwks")
    site.boot_bare()
    site.spec["slurmConf"].update(AUTH_SLURM)
    site.spec["workers"] = 2
    site.apply()
    login = site.hosts["login"]
    made = key_of(site.hosts["ctl"])
    assert made[:2] == ["slurm", "600"]
    assert run_from_login(site, 2) == ["w1", "w2"]
    site.assert_converged()

    # The new host's slurm.jwks, from some other cluster, would win over our key.
    job = site.submit("-w", "w1").wait_running()
    sackd = login.pid_of("sackd")
    site.spec["workers"] = 3
    site.apply()
    assert all(key_of(host) == made for host in site.hosts.values())
    assert site.hosts["w3"].read("/etc/slurm/slurm.jwks.before-sconverge") == JWKS
    wait_until(lambda: sackd not in login.pid_of("sackd").split(), "sackd has read the new file")
    assert run_from_login(site, 3) == site.workers

    login.sh("/etc/service stop sackd")
    (step,) = site.plan()["steps"]
    assert (step["op"], step["summary"]) == ("restart", "sackd is not running")
    site.apply()
    assert run_from_login(site, 1)

    for name in ("login", "w2"):
        site.hosts[name].put("/etc/slurm/slurm.key", KEY)
    login.sh("/etc/service restart sackd >/dev/null 2>&1")
    assert ops(site.plan()) == ["reconfigure"]
    site.apply()
    assert all(key_of(host) == made for host in site.hosts.values())
    assert run_from_login(site, 3) == site.workers
    job.finish()
    site.assert_converged()
    site.run("doctor")
    assert not any(host.pid_of("munged") for host in site.hosts.values())

    site.spec["files"]["slurm.key"] = KEY
    assert "slurm.key is a secret" in said(site.run("validate", status=1))


def test_a_site_with_slurm_jwks_is_imported_and_grown(sack_sites):
    site = sack_sites(workers=2, more=["w3"])
    site.boot_running(slurm_keys={"slurm.key": KEY, "slurm.jwks": JWKS})
    site.hosts["w3"].sh("rm /etc/slurm/slurm.*")
    texts = [import_spec(site), said(site.run("plan"))]
    assert ops(site.plan()) == ["adopt"]
    site.adopt()
    assert site.hosts["ctl"].sh("stat -c %a /var/spool/sconverge/adopted-*/slurm.key") == "600\n"

    holder = site.spec if "hosts" in site.spec else next(iter(site.spec["nodeSets"].values()))
    holder["hosts"] = "w[1-3]"
    holder.pop("workers", None)
    texts += [said(site.run("plan")), said(site.apply())]
    for name in ("slurm.key", "slurm.jwks"):
        assert key_of(site.hosts["w3"], name) == key_of(site.hosts["ctl"], name)
    assert run_from_login(site, 3) == ["w1", "w2", "w3"]
    site.assert_converged()
    assert_no_key_in(site, *texts)


def test_a_cluster_changes_from_munge_to_auth_slurm(sack_sites):
    site = sack_sites(workers=2).boot_running()
    site.adopt()
    site.spec["slurmConf"].update(AUTH_SLURM)
    site.apply("--approve", site.plan()["digest"])
    for host in site.hosts.values():
        host.sh("/etc/service stop munged")
    assert run_from_login(site, 2) == site.workers
    site.assert_converged()


@pytest.mark.parametrize("user", ["root", "slurm"])
def test_a_plan_leaves_the_live_sack_socket_alone(sack_sites, user):
    site = sack_sites(workers=1)
    site.boot_running(extra=f"SlurmUser={user}\n", slurm_keys={"slurm.key": KEY})
    ctl = site.hosts["ctl"]
    socket = ctl.sh("stat -c %i /run/slurmctld/sack.socket")
    site.spec["slurmConf"].update(AUTH_SLURM, SlurmUser=user)
    site.adopt()

    site.spec["slurmConf"]["KillWait"] = 45
    assert ops(site.plan()) == ["reconfigure"]
    # Only a slurmctld that starts finds this.
    site.spec["slurmConf"]["TopologyPlugin"] = "topology/tree"
    site.spec["files"]["topology.conf"] = "SwitchName=a Nodes=w1\nSwitchName=b Switches=b\n"
    assert "invalid child (b)" in said(site.run("plan", status=1))
    assert ctl.sh("stat -c %i /run/slurmctld/sack.socket") == socket
    assert site.reach(1) == ["w1"]


def prolog(site, word):
    return f"#!/bin/sh\necho {word} >{site.shared}/prolog-$SLURMD_NODENAME\nexit 0\n"


def wait_pushed(site, names, file, text):
    for name in names:
        folder = "/run/slurm/conf" if name == "login" else "/var/spool/slurmd/conf-cache"
        read = f"cat {folder}/{file} || true"
        wait_until(lambda: text in site.hosts[name].sh(read), f"{name} has the new {file}")


def test_a_configless_site_gets_files_and_scripts_from_slurmctld(sack_sites):
    site = sack_sites(workers=2).boot_running(configless=True, slurm_keys={"slurm.key": KEY})
    import_spec(site)
    assert site.spec["provider"]["manage"] == "controller"
    assert ops(site.plan()) == ["adopt"]
    site.adopt()

    for word in ("first", "second"):
        site.spec["scripts"] = {"prolog": prolog(site, word)}
        site.apply()
        wait_pushed(site, site.workers, "sconverge-prolog", word)
        assert run_from_login(site, 2) == site.workers
        for name in site.workers:
            assert (site.shared / f"prolog-{name}").read_text() == f"{word}\n"
    wait_pushed(site, ["login"], "slurm.conf", "Prolog=")

    site.hosts["login"].sh("/etc/service stop sackd")
    site.apply()
    assert run_from_login(site, 1)
    site.assert_converged()
    assert "Accepted" not in site.hosts["w1"].read("/var/log/sshd.log")

    site.spec["scripts"]["taskProlog"] = "#!/bin/sh\necho export PUSHED=yes\n"
    if slurm_release() < (25, 11):
        assert "Slurm 25.11 and later send it" in said(site.run("validate", status=1))
    else:
        site.apply()
        wait_pushed(site, site.workers, "slurm.conf", "TaskProlog=")
        wait_until(lambda: site.exec("srun", "sh", "-c", "echo $PUSHED") == "yes", "it runs")


def test_a_configless_site_can_have_all_its_hosts_managed(sack_sites):
    site = sack_sites(workers=2, more=["w3"])
    site.boot_running(configless=True, slurm_keys={"slurm.key": KEY})
    site.hosts["w3"].sh("rm /etc/slurm/slurm.key")
    site.spec["slurmConf"].update(AUTH_SLURM, SlurmctldParameters="enable_configless")
    site.spec["slurmVersion"] = "23.11"
    assert ops(site.plan()) == ["adopt"]
    site.adopt()
    job = site.submit("-w", "w1").wait_running()

    site.spec.update(hosts="w[1-3]", workers=3, scripts={"prolog": prolog(site, "ran")})
    site.apply()
    wait_pushed(site, ["login", "w1", "w2"], "slurm.conf", "w[1-3]")
    assert run_from_login(site, 3) == ["w1", "w2", "w3"]
    assert (site.shared / "prolog-w3").read_text() == "ran\n"
    job.finish()
    site.assert_converged()


def dynamic_site(sites):
    """w1 and w2 are static. d1 has joined by itself, and d2 can."""
    site = sites(workers=2, more=["d1", "d2"])
    site.boot_running(extra="MaxNodeCount=10\nTreeWidth=65533\n", configless=True)
    site.spec["provider"]["manage"] = "controller"
    site.spec["slurmConf"].update(
        SlurmctldParameters="enable_configless", MaxNodeCount=10, TreeWidth=65533
    )
    join(site, "d1")
    assert ops(site.plan()) == ["adopt"]
    site.adopt()
    return site


def join(site, name):
    site.hosts[name].put("/etc/slurmd-options", "-Z --conf Feature=fast")
    site.hosts[name].sh("/etc/service restart slurmd >/dev/null 2>&1")
    wait_until(lambda: "IDLE" in site.nodes().get(name, [""])[0], f"{name} has joined")


def members(site):
    return {name: partition["Nodes"] for name, partition in site.partitions().items()}


@pytest.mark.long
def test_dynamic_nodes_stay_in_their_partitions_while_a_static_node_leaves(sites):
    site = dynamic_site(sites)
    site.spec["slurmConf"]["NodeSet"] = "quick Feature=fast"
    site.spec["partitions"].update(mixed={"nodes": ["quick", "w2"]}, fixed={"nodes": "w[1-2]"})
    site.apply()
    assert members(site) == {"main": "d1,w[1-2]", "mixed": "d1,w2", "fixed": "w[1-2]"}
    leaving = site.submit("-w", "w2").wait_running()

    site.spec["workers"] = 1
    site.spec["partitions"].update(mixed={"nodes": ["quick"]}, fixed={"nodes": "w1"})
    site.apply_held()
    assert site.drained() == ["w2"]
    join(site, "d2")
    assert members(site) == {"main": "d[1-2],w[1-2]", "mixed": "d[1-2],w2", "fixed": "w1"}
    staying = site.submit("-w", "d1").wait_running()

    # Nodes=ALL still has the drained node, so Slurm accepts this job, which must then run.
    late = site.submit("-w", "w2")
    site.apply_held()
    late.wait_running().finish()
    leaving.finish()
    with Stream(site):
        site.apply()
    assert members(site) == {"main": "d[1-2],w1", "mixed": "d[1-2]", "fixed": "w1"}
    staying.finish()
    site.assert_converged()

    # The static nodes are the same, but the dynamic ones are not.
    site.spec["partitions"]["fixed"]["nodes"] = "ALL"
    assert ops(site.plan()) == ["partition"]
    site.apply()
    assert members(site)["fixed"] == "d[1-2],w1"


def test_a_job_that_names_a_leaving_node_at_the_last_moment_is_not_lost(sites):
    site = dynamic_site(sites)
    ctl = site.hosts["ctl"]
    # Submits it when the load that removes w2 pauses scheduling, after the plan found w2 free.
    ctl.put("/mnt/wrapper", f"""#!/bin/sh
        if [ "$*" = "update PartitionName=main State=DOWN" ] && mkdir {site.shared}/job 2>/dev/null
        then sbatch -D {site.shared}/job -w w2 --wrap ': >ran' >/dev/null; fi
        exec /mnt/scontrol "$@"
    """)
    ctl.sh("cp /usr/bin/scontrol /mnt/ && chmod +x /mnt/wrapper")
    ctl.sh("mount --bind /mnt/wrapper /usr/bin/scontrol")
    site.spec["workers"] = 1
    site.apply()
    assert (site.shared / "job/ran").exists()
    assert members(site) == {"main": "d1,w1"}


@pytest.mark.long
def test_a_change_that_empties_the_cluster_waits_for_dynamic_nodes(sites):
    site = dynamic_site(sites)
    job = site.submit("-w", "d1").wait_running()
    site.spec["slurmConf"]["JobAcctGatherType"] = "jobacct_gather/linux"
    digest = site.plan()["digest"]
    site.apply_held("--approve", digest)
    assert site.drained() == ["d1", "w1", "w2"]
    job.finish()
    site.apply("--approve", digest)
    assert site.config()["JobAcctGatherType"] == "jobacct_gather/linux"
    assert site.drained() == []
    site.assert_converged()

    site.run("drain", "--cluster", "campus", "--nodes", "d1", "--reason", "fan")
    assert site.drained() == ["d1"]


def test_a_change_of_partitions_alone_starts_no_daemon_anew(sites):
    """An srun can wait for minutes after a reconfigure."""
    require_release((23, 11), "a reconfigure starts each daemon anew")
    site = sites(workers=2).boot_running()
    site.adopt()
    daemons = site.daemons()
    site.spec["partitions"]["main"].update(maxTime="2:00:00", priorityTier=3)
    site.spec["partitions"]["debug"] = {"nodes": "w2", "maxTime": 30, "defaultTime": 10}
    site.apply()
    del site.spec["partitions"]["main"]["maxTime"]
    site.spec["partitions"]["short"] = site.spec["partitions"].pop("debug")
    site.apply()
    site.assert_converged()
    assert site.daemons() == daemons and len(site.confs()) == 1
    updated = site.partitions()
    assert sorted(updated) == ["main", "short"] and updated["main"]["MaxTime"] == "UNLIMITED"

    # The file means the same, and an edit of it is still seen.
    ctl = site.hosts["ctl"]
    written = ctl.read("/etc/slurm/slurm.conf")
    ctl.put("/etc/slurm/slurm.conf", written + "KillWait=77\n")
    assert "was edited" in site.run("plan").stdout
    site.apply()
    assert site.config()["HASH_VAL"] == "Match" and site.partitions() == updated
