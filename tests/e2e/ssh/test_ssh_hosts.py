"""What the `ssh` provider does to a host's volumes, keys and users, and to nothing else there."""

import signal

import pytest

from support.plans import ops, step_of
from support.processes import said
from support.ssh import COMMANDS
from support.ssh_keys import make_key
from support.wait import wait_until

pytestmark = pytest.mark.slurm

THEIR_FSTAB = (
    "# /mnt/shared is caf\u00e9's,  x-sconverge=old\r\n\n"
    "tmpfs\t/mnt/x/shared   tmpfs  size=1m 0 0  \n"
    "tmpfs /mnt/shared2 tmpfs defaults\n"
    "tmpfs /mnt/their\\040disk tmpfs defaults 0 0"
)


@pytest.mark.long
def test_volumes_leave_other_entries_and_all_data_alone(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    w1, w2, login = users = [site.hosts[name] for name in ("w1", "w2", "login")]
    for host in users:
        host.put("/etc/fstab", THEIR_FSTAB)
        host.sh("mount -a -o X-mount.mkdir")

    def fstabs():
        return [(host.folder / "etc/fstab").read_bytes() for host in users]

    marker = site.shared / "marker"
    marker.write_text("precious")
    shared = {"type": "bind", "source": str(site.shared), "mount": "/mnt/shared"}
    site.spec["volumes"] = volumes = {
        "shared": shared,
        "seen": {**shared, "mount": "/mnt/seen", "readOnly": True},
    }
    site.apply()
    for host, fstab in zip(users, fstabs()):
        assert fstab.startswith(THEIR_FSTAB.encode() + b"\n")
        assert host.read("/mnt/shared/marker") == host.read("/mnt/seen/marker") == "precious"
        host.sh("test ! -w /mnt/seen")
    assert site.hosts["ctl"].read("/etc/fstab") == ""
    before = fstabs()

    w1.sh("umount /mnt/shared")
    assert step_of(site.plan(), "mount")["nodes"] == ["w1"]
    site.apply()
    w2.power_off()
    w2.power_on()
    w2.wait_booted()
    assert w1.read("/mnt/shared/marker") == w2.read("/mnt/seen/marker") == "precious"

    for change, complaint in (
        ({"lost": {**shared, "source": "/srv/lost", "mount": "/mnt/lost"}}, "fstab is as it was"),
        ({"shared": {**shared, "source": "/srv/lost"}}, "fstab is as it was"),
        ({"taken": {**shared, "mount": "/mnt/shared2"}}, "has another entry"),
    ):
        site.spec["volumes"] = {**volumes, **change}
        assert complaint in said(site.apply(status=1))
        assert fstabs() == before
        for host in users:
            host.sh("test -e /mnt/shared/marker && test ! -e /mnt/lost")

    site.spec["volumes"] = volumes
    site.apply()
    go = site.shared / "go"
    login.start(f"sh -c 'cd /mnt/shared && : >inside && until [ -e {go} ]; do sleep 0.1; done'")
    wait_until((site.shared / "inside").exists, "someone works in the volume")
    site.spec["volumes"] = {}
    wait_until(lambda: "/mnt/shared is in use" in str(site.apply_held()), "the unmount is held")
    assert login.read("/mnt/shared/marker") == "precious" and "=shared" in login.read("/etc/fstab")
    go.touch()
    site.apply()
    assert fstabs() == [THEIR_FSTAB.encode() + b"\n"] * 3 and marker.read_text() == "precious"
    login.sh("mountpoint /mnt/x/shared && mountpoint '/mnt/their disk' && ! mountpoint /mnt/shared")
    assert site.drained() == []

    login.sh(f"mkdir /mnt/open && mount --bind {site.shared} /mnt/open")
    site.spec["volumes"] = {"open": {**shared, "mount": "/mnt/open", "readOnly": True}}
    assert "unmount it" in said(site.apply(status=1))
    site.spec["volumes"]["open"]["readOnly"] = False
    site.apply()
    site.assert_converged()


def test_a_folder_that_a_job_may_use_is_not_mounted_over_under_it(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    worker = site.hosts["w1"]
    worker.sh("cd /mnt && mkdir ready full read-only && touch full/file && "
              "install -d -m 1777 scratch && install -d -o nobody owned")
    job = site.submit().wait_running()

    def volumes(*names):
        return {name.replace("/", "-"): {
            "type": "bind", "source": str(site.shared), "mount": f"/mnt/{name}",
            "readOnly": name == "read-only"} for name in names}

    in_use = ["full", "full/inner", "owned", "read-only", "scratch"]
    site.spec["volumes"] = volumes("new", "ready", *in_use)
    left = site.apply_held()
    assert sorted(step["target"] for step in left["steps"]) == list(volumes(*in_use))
    assert worker.sh("cd /mnt && ls -d */job-0").split() == ["new/job-0", "ready/job-0"]
    job.finish()
    site.apply()
    assert len(worker.sh("ls -d /mnt/*/job-0 /mnt/full/inner/job-0").split()) == 7

    # A volume that was lost goes back under a job, which may be waiting for it.
    job = site.submit().wait_running()
    worker.sh("umount /mnt/scratch")
    site.apply()
    job.finish()

    site.spec["volumes"] = volumes("site/inner")
    site.apply()
    site.spec["volumes"]["outer"] = {"type": "tmpfs", "mount": "/mnt/site"}
    assert "would hide what is mounted at /mnt/site/inner" in said(site.apply(status=1))
    worker.sh("test -d /mnt/site/inner/job-0")


@pytest.mark.long
def test_every_key_rotates_and_a_lockout_is_undone(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    login = site.hosts["login"]
    keys = {name: make_key(site.folder / name) for name in ("theirs", "ops", "ops2", "id2", "id3")}
    path = login.folder / "root/.ssh/authorized_keys"
    site.spec["sshKeys"] = {"us": site.key, "ops": keys["ops"]}
    site.apply()
    # From here on, the spec's key is our only way in to the login node.
    theirs = f'# sconverge: no\n\nfrom="10.*",no-pty  {keys["theirs"]} a  b \n{keys["theirs"]}'
    ours = path.read_text().split("\n", 1)[1]
    path.write_text(ours + theirs)
    site.assert_converged()
    daemons = site.daemons()

    site.spec["sshKeys"] = {"us": keys["id3"], "ops": keys["ops2"]}
    assert "the old ones are back" in said(site.apply(status=1))
    assert path.read_text() == ours + theirs
    site.spec["sshKeys"] = {}
    assert "the old ones are back" in said(site.apply(status=1))
    assert site.can_log_in("login", "id") and not site.can_log_in("login", "ops2")

    with open(site.ssh_config, "a") as config:
        config.write(f" IdentityFile {site.folder / 'id2'}\n")
    site.spec["sshKeys"] = {"us": keys["id2"], "ops": keys["ops2"]}
    # These hosts have no journal that says which key opened a session.
    session = site.open_session("login", "ops", "root", "echo; cat")
    site.apply()
    assert session.wait(timeout=30) == 255
    works = [name for name in ("id", *keys) if site.can_log_in("login", name)]
    assert works == ["theirs", "ops2", "id2"]
    assert path.read_text().startswith(theirs + "\n") and path.stat().st_mode & 0o777 == 0o600
    assert site.daemons() == daemons
    site.assert_converged()


@pytest.mark.long
def test_a_host_takes_back_keys_that_nobody_proved(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    site.spec["sshKeys"] = proven = {"us": site.key, "ops": make_key(site.folder / "ops")}
    site.apply()
    site.hosts["login"].sh("sed -i 1d /root/.ssh/authorized_keys")

    def kill_before_the_proof(keys):
        ssh = site.wrap("ssh", 'case "$*" in *"-S none"*) exec kill -s KILL $PPID ;; esac\n'
                               'exec $real "$@"')
        site.spec["sshKeys"] = keys
        site.apply(status=-signal.SIGKILL)
        ssh.unlink()

    # A revert does not leave it to the host, which might reboot first.
    kill_before_the_proof({"us": site.key})
    site.spec["sshKeys"] = proven
    site.apply()
    assert site.can_log_in("login", "ops")
    site.hosts["login"].sh("test ! -e /var/spool/sconverge/keys.old")

    kill_before_the_proof({"us": make_key(site.folder / "lost")})
    path = site.hosts["login"].folder / "root/.ssh/authorized_keys"
    assert site.key not in path.read_text()
    wait_until(lambda: site.key in path.read_text(), "the old key is back")
    assert site.can_log_in("login", "id") and not site.can_log_in("login", "lost")


@pytest.mark.long
def test_users_are_the_same_everywhere_and_removal_only_locks(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    login = site.hosts["login"]
    homes = site.shared / "homes"
    homes.mkdir()
    keys = {name: make_key(site.folder / name) for name in ("mei", "mei2", "own", "raj")}
    mei = {"uid": 3001, "groups": ["vision", "adm"], "sshKeys": {"laptop": keys["mei"]}}
    raj = {"uid": 3002, "gid": 100, "sshKeys": {"laptop": keys["raj"]}}
    site.spec["users"] = {"mei": mei, "raj": raj}
    site.spec["volumes"] = {
        "homes": {"type": "bind", "source": str(homes), "mount": "/mnt/homes", "homes": True}
    }
    site.apply()

    def identity():
        (everywhere,) = {host.sh("id mei") for host in site.hosts.values()}
        return everywhere

    assert identity().startswith("uid=3001(mei) gid=3001(mei)")
    assert "(vision)" in identity() and "(adm)" in identity()
    assert login.sh("stat -c '%U %g %a' /mnt/homes/*") == "mei 3001 700\nraj 100 700\n"
    assert site.can_log_in("login", "mei", "mei") and not site.can_log_in("login", "mei", "raj")
    login.sh("su - mei -c 'srun -N2 -I60 sh -c \"hostname >>~/ran\"'")
    assert sorted((homes / "mei/ran").read_text().split()) == site.workers

    # Whatever people do to their own files, they neither hide other users nor stay unlocked.
    own = keys["own"] + " mine\n# \0\n"
    with open(homes / "mei/.ssh/authorized_keys", "a") as file:
        file.write(own)
    site.assert_converged()
    (homes / "raj/.ssh/authorized_keys").chmod(0)
    mei.update(groups=["adm"], sshKeys={"laptop": keys["mei2"]})
    del site.spec["users"]["raj"]
    site.apply()
    (homes / "raj/.ssh/authorized_keys").chmod(0o600)
    assert not site.can_log_in("login", "raj", "raj") and "(vision)" not in identity()
    assert [name for name in keys if site.can_log_in("login", name, "mei")] == ["mei2", "own"]
    assert (homes / "mei/.ssh/authorized_keys").read_text().startswith(own)

    site.spec["users"] = {}
    site.apply()
    assert not site.can_log_in("login", "own", "mei") and (homes / "mei/ran").exists()
    site.spec["users"] = {"mei": {**mei, "groups": []}}
    site.apply()
    assert site.can_log_in("login", "mei2", "mei") and "(adm)" not in identity()
    site.assert_converged()

    site.spec["users"]["mei"]["uid"] = 3005
    assert "mei has uid 3001 here" in said(site.apply(status=1))
    assert identity().startswith("uid=3001")


def test_quotes_and_substitutions_arrive_as_text(sites):
    site = sites(workers=1).boot_bare()
    w1 = site.hosts["w1"]
    ran = site.shared / "ran"
    text = f"it's \"$(touch {ran})\" `touch {ran}`; * %s \\n $HOME"
    conf_dir = "/srv/slurm"
    start = f'export SLURM_CONF="$(echo {conf_dir})"/\'slurm.conf\'; '
    restart = start + '/etc/service stop {0} && {0}'
    site.spec["provider"].update(confDir=conf_dir, commands={
        **COMMANDS,
        "restartController": restart.format("slurmctld"),
        "restartWorker": restart.format("slurmd"),
    })
    site.spec["files"]["notes.txt"] = f"{text}\nEOF\n}}\n'\n"
    site.spec["sshKeys"] = {"ops": f"{make_key(site.folder / 'ops')} {text}"}
    site.spec["image"] = {"version": "1"}
    site.spec["hooks"] = {"image": f'printf %s "$SCONVERGE_IMAGE_VERSION" >{site.shared}/version'}
    site.spec["slurmConf"]["MailDomain"] = setting = f"it's $(touch {ran}) `id`"
    site.apply()
    site.spec["image"] = {"version": text}
    assert ops(site.plan()) == ["image-update"]
    site.apply()

    assert w1.read(f"{conf_dir}/notes.txt") == site.spec["files"]["notes.txt"]
    assert (site.shared / "version").read_text() == text
    assert f"= {setting}\n" in site.run("exec", "--", "scontrol", "show", "config").stdout
    assert site.can_log_in("login", "ops") and not ran.exists()
    site.assert_converged()

    # Where text could not stay text, as in a path in slurm.conf, it is refused.
    site.spec["provider"]["confDir"] = f"/srv/$(touch {ran})"
    assert "confDir must be an absolute path" in said(site.apply(status=1)) and not ran.exists()


def test_slurm_learns_at_once_who_is_in_a_partitions_groups(sites):
    def may_submit(user):
        return site.hosts["ctl"].sh(
            f"setpriv --reuid {user} --regid {user} --init-groups sbatch --test-only -D / "
            "--wrap true >/dev/null 2>&1 && echo yes || true") == "yes\n"

    site = sites(workers=1).boot_running()
    site.adopt()
    site.spec["users"] = users = {"mei": {"uid": 3001, "groups": ["lab"]}, "raj": {"uid": 3002}}
    site.apply()
    site.spec["partitions"]["main"]["allowGroups"] = "lab"
    site.spec["slurmConf"]["EnforcePartLimits"] = "ALL"  # Else Slurm 24.11 takes the job anyway.
    site.apply()
    assert (may_submit("mei"), may_submit("raj")) == (True, False)
    users["raj"]["groups"] = users["mei"].pop("groups")
    site.apply()
    assert (may_submit("mei"), may_submit("raj")) == (False, True)


def test_a_node_gets_the_address_of_another_only_once_that_is_approved(sites):
    site = sites(workers=2).boot_running()
    addresses = [site.hosts[name].address for name in site.workers]
    site.adopt()
    site.spec["nodeConf"] = {"NodeAddr": ",".join(addresses)}
    site.apply()
    site.spec["nodeConf"] = {"NodeAddr": ",".join(reversed(addresses))}
    steps = site.apply_held()["steps"]
    assert {step["hold"]["reason"] for step in steps} == {"approval"}
    assert "w1 gets the address that w2 has now" in steps[0]["note"] and site.drained() == []
