"""Real MariaDB and slurmdbd on a test site's controller, and what a test asks of them."""

import contextlib
import shlex

from support.require import require_programs
from support.slurm import fields
from support.wait import wait_until

USES_SLURMDBD = {"AccountingStorageType": "accounting_storage/slurmdbd",
                 "AccountingStorageHost": "ctl"}


def start_slurmdbd(ctl):
    ctl.sh(": >/var/log/slurm/slurmdbd.log && chown slurm /var/log/slurm/slurmdbd.log && slurmdbd")
    log = wait_until(
        lambda: ctl.sh("grep -e 'slurmdbd version' -e fatal: /var/log/slurm/slurmdbd.log || true"),
        "slurmdbd has started or failed")
    assert "fatal:" not in log


def install_database(ctl):
    """Starts MariaDB and slurmdbd on this test host."""
    require_programs("slurmdbd", "mariadbd")
    ctl.sh("mkdir -p /etc/slurm && install -d -o slurm /run/slurm /var/log/slurm")
    # All hosts share /tmp, and a MariaDB that starts deletes the temporary tables in its tmpdir.
    options = "--no-defaults --user=root --datadir=/run/db --tmpdir=/run --innodb-log-file-size=8M"
    ctl.sh(f"mkdir -p /run/db && mariadb-install-db {options} --skip-test-db")
    ctl.start(f"mariadbd {options} --socket=/run/db.sock --pid-file=/run/db.pid "
              "--bind-address=127.0.0.1 --skip-grant-tables")
    wait_until(lambda: ctl.sh("ls /run/db.sock || true"), "MariaDB listens")
    # With a current MariaDB client library, slurmdbd fails if it has to create the database.
    ctl.sh("mariadb --no-defaults --socket=/run/db.sock -e 'CREATE DATABASE slurm_acct_db'")
    ctl.put("/etc/slurm/slurmdbd.conf",
            f"DbdHost={ctl.name}\nSlurmUser=slurm\nStorageHost=127.0.0.1\n"
            "StorageType=accounting_storage/mysql\nStorageUser=root\nPidFile=/run/slurm/dbd.pid\n"
            "LogFile=/var/log/slurm/slurmdbd.log\n")
    ctl.sh("cd /etc/slurm && chown slurm slurmdbd.conf && chmod 600 slurmdbd.conf")
    start_slurmdbd(ctl)


class Database:
    """A new cluster that uses slurmdbd. `users` get Unix accounts on ctl and the workers."""

    def __init__(self, site, users=(), **settings):
        self.site = site.boot_bare()
        self.ctl = site.hosts["ctl"]
        for uid, user in enumerate(users, 7000):
            for name in ("ctl", *site.workers):
                site.hosts[name].sh(f"useradd -u {uid} {user}")
        install_database(self.ctl)
        site.spec["slurmConf"].update(USES_SLURMDBD, **settings)
        site.apply()

    def change(self, words):
        """As an admin or a portal would."""
        return self.site.exec("sacctmgr", "-i", *shlex.split(words))

    def show(self, words):
        return sorted(self.site.exec("sacctmgr", "-nP", "show", *words.split()).splitlines())

    def associations(self, columns=""):
        """Rows of "ACCOUNT|USER|PARTITION|COLUMNS", with only what is set on each, but for root."""
        rows = self.show("assoc woplimits withrawqos cluster=campus "
                         f"format=account,user,part,{columns}")
        return [row for row in rows if not row.startswith("root|")]

    def sbatch(self, user, *options):
        """The id of a job that sleeps, or what sbatch said against it."""
        command = ["runuser", "-u", user, "--", "sbatch", "--parsable", "-D/", "-o/dev/null",
                   "-t30", *options, "--wrap", "sleep 1700"]
        return self.ctl.sh(shlex.join(command) + " 2>&1 || true").strip()

    def job(self, number):
        return fields(self.site.exec("scontrol", "-o", "show", "job", number))

    def run(self, user, *options):
        number = self.sbatch(user, *options)
        assert number.isdigit(), number
        wait_until(lambda: self.job(number)["JobState"] == "RUNNING", f"job {number} runs")
        return number

    def queue(self, user, *options):
        """A job that stays pending, and is not held."""
        number = self.sbatch(user, "--begin=now+1hour", *options)
        assert number.isdigit(), number
        return number

    def cancel(self, *numbers):
        self.site.exec("scancel", *numbers)
        wait_until(lambda: not set(self.site.exec("squeue", "-ho%i").split()) & set(numbers),
                   "the jobs have left the queue")


@contextlib.contextmanager
def sacctmgr_calls(ctl):
    """Yields a list that gets the arguments of each sacctmgr that runs there within the block."""
    ctl.put("/srv/sacctmgr", '#!/bin/sh\necho "$*" >>/srv/calls\nexec /srv/real/sacctmgr "$@"\n')
    ctl.sh("mkdir -p /srv/real && cp /usr/bin/sacctmgr /srv/real && chmod 755 /srv/sacctmgr && "
           ": >/srv/calls && mount --bind /srv/sacctmgr /usr/bin/sacctmgr")
    calls = []
    yield calls
    calls += ctl.sh("umount /usr/bin/sacctmgr && cat /srv/calls").splitlines()
