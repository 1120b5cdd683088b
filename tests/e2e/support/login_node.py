"""The real Slurm that stands behind the login node of the gcp stand-in."""

import json
import pathlib
import shlex

from support.cluster import Cluster


class Slurm:
    """The platform's machines, played by a `local` cluster with a state folder of its own."""

    def __init__(self, folder, key):
        self.cluster = Cluster(folder, "platform")
        self.cluster.spec.update(sshKeys={"key-0": key}, partitions={"all": {"nodes": "ALL"}})
        # With the tester's home, each of the many logins would run the tester's .bashrc.
        variables = f"HOME={folder} SLURM_CONF=$SLURM_CONF"
        self.cluster.wrap("sshd", f'exec $real -o "SetEnv {variables}" "$@"')

    def boot(self, mounts):
        """Returns the spec's `provider.ssh`."""
        self.cluster.spec["volumes"] = self.volumes(mounts)
        self.apply()
        (status,) = json.loads(self.cluster.run("status", "--format=json").stdout)["clusters"]
        _, _, port, _, known_hosts, login = shlex.split(status["access"])
        user, host = login.split("@")
        return {"host": host, "port": int(port), "user": user,
                "knownHosts": pathlib.Path(known_hosts.partition("=")[2]).read_text()}

    def volumes(self, mounts):
        found = {}
        for path, (kind, number) in mounts.items():
            source = self.cluster.folder / f"{kind}-{number}"
            source.mkdir(exist_ok=True)
            found[source.name] = {"type": "bind", "source": str(source), "mount": path,
                                  "readOnly": kind == "dataset"}
        return found

    def apply(self):
        self.cluster.spec["policy"] = {"approval": "never", "maxUnavailable": "100%", "canary": 0}
        self.cluster.apply()
