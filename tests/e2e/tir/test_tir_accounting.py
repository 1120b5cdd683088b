"""`accounting` on TIR, whose login node is played by a test host with real slurmdbd."""

import pytest

from support.accounting import Database, sacctmgr_calls
from support.plans import ops


@pytest.mark.long
def test_records_are_changed_through_the_login_node(tenant, sites):
    db = Database(sites(workers=1))
    site = db.site
    tenant.spec["volumes"]["checkpoints"]["mount"] = "/mnt/pfs"
    db.ctl.sh("mkdir /mnt/pfs && mount -t tmpfs pfs /mnt/pfs")
    tenant.create()
    tenant.spec["accounting"] = {
        "qos": {"short": {"maxWall": 60}},
        "accounts": {"astro": {"qos": ["short"], "users": [f"u{n}" for n in range(30)]}}}
    (step,) = tenant.apply_held()["steps"]
    assert step["hold"]["reason"] == "unreachable"

    tunnel = " ".join(map(str, [*site.prefix, "ssh", "-F", site.ssh_config, "-W", "ctl:22", "ctl"]))
    tenant.ssh_config.write_text(
        f"Host ctl\n ProxyCommand {tunnel}\n IdentityFile {site.folder / 'id'}\n"
        + tenant.ssh_config.read_text())
    tenant.spec["provider"]["ssh"] = {"host": "ctl", "user": "root", "knownHosts": site.known_hosts}
    assert ops(tenant.plan()) == ["account", "account", "qos"]
    with sacctmgr_calls(db.ctl) as calls:
        tenant.apply()
    assert len([call for call in calls if call.startswith("-i")]) == 3
    assert len(db.associations()) == 31 and db.show("qos short format=maxwall") == ["01:00:00"]
    tenant.assert_converged()

    del tenant.spec["accounting"]
    tenant.apply(*tenant.approved())
    assert db.associations() == [] and db.show("qos format=name") == ["normal"]
    assert tenant.api.writes() == []
    tenant.assert_converged()
