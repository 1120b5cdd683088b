"""gres.conf and topology.conf change with the nodes, and disturb no other node."""

import pytest

from support.plans import holds
from support.processes import said

pytestmark = pytest.mark.slurm


def gpus(nodes, kind, files):
    return f"NodeName={nodes} Name=gpu Type={kind} File=/etc/gpus/gpu[{files}]\n"


@pytest.mark.long
def test_gres_conf_and_topology_change_node_by_node(sites):
    site = sites(workers=3)
    for name in site.workers:
        site.hosts[name].add_gpus(4)
    files = site.spec["files"]
    site.spec["plan"] = {"cpus": 1, "gpus": 2, "gpuType": "old"}
    site.spec["slurmConf"].update(TopologyPlugin="topology/tree", SelectType="select/cons_tres",
                                  SelectTypeParameters="CR_Core")
    site.spec["policy"] = {"maxUnavailable": 2}
    files.update({"gres.conf": gpus("w[1-3]", "old", "0-1"),
                  "topology.conf": "SwitchName=leaf Nodes=w[1-3]\n"})
    site.boot_bare().apply()
    ctl, w2 = site.hosts["ctl"], site.hosts["w2"]
    job = site.submit("-w", "w1", "--gres=gpu:old:2", "--no-requeue").wait_running()

    # An edit on the controller alone is undone without waiting for the job.
    ctl.put("/etc/slurm/gres.conf", gpus("w[1-3]", "old", "8-9"))
    assert set(holds(site.plan()).values()) == {None}
    ctl.put("/etc/slurm/gres.conf", files["gres.conf"])

    # w2 is renamed and w3 leaves, while w1 keeps its old lines under the job.
    site.spec.update(workers=2, plan={"cpus": 1, "gpus": 2, "gpuType": "new"})
    files.update({"gres.conf": "Name=gpu Type=new File=/etc/gpus/gpu[2-3]\n",
                  "topology.conf": "SwitchName=leaf Nodes=w[1-2]\n"})
    assert holds(site.apply_held()) == {"reconfigure w1": "jobs", "reconfigure gres.conf": "jobs"}
    assert site.drained() == ["w1"]
    on_the_way = w2.read("/etc/slurm/gres.conf")
    assert gpus("w2", "new", "2-3") in on_the_way and "Type=old" in on_the_way
    assert site.exec("srun", "-I60", "--gres=gpu:new:2", "printenv", "SLURMD_NODENAME") == "w2"

    job.finish()
    site.apply()
    for name in ("gres.conf", "topology.conf"):
        assert ctl.read(f"/etc/slurm/{name}") == w2.read(f"/etc/slurm/{name}") == files[name]
    site.exec("srun", "-I60", "-N2", "--gres=gpu:new:2", "true")

    del files["topology.conf"]
    assert "does not start without topology.conf" in said(site.run("plan", status=1))
