"""A gcp cluster as its user has it, and the real Slurm that stands behind its login node."""

import json
import sys

import yaml

from fakes import gcluster, terraform_plan
from fakes.gcluster import CONTROLLER, FILESTORE, NODESET, PARTITION
from fakes.gcluster_controller import Controller
from support.cluster import Cluster
from support.login_node import Slurm
from support.require import require_programs
from support.ssh_keys import new_key
from support.wait import wait_until

GCLUSTER = f"{sys.executable} {gcluster.__file__}"
TERRAFORM = f"""
case $2 in
init)
    # With no plugin to fetch, all that it writes follows from the root's own file.
    root=${{1#-chdir=}}
    made=$GCP_STANDIN/init-$(cksum <"$root/main.tf.json" | tr ' ' -)
    if [ -e "$made" ]; then exec cp -R "$made" "$root/.terraform"; fi
    "$real" "$@" || exit
    if [ -e "$root/.terraform" ]; then
        cp -R "$root/.terraform" "$made.$$" && mv "$made.$$" "$made"
    fi
    exit ;;
show) "$real" "$@" | {sys.executable} -S {terraform_plan.__file__}; exit ;;
apply)
    echo $$ >>"$GCP_STANDIN/applies"
    once=$GCP_STANDIN/meanwhile
    if [ -e "$once" ]; then . "$once"; rm "$once"; fi
esac
exec "$real" "$@"
"""
UPLOAD = """
cd "$GCP_STANDIN"
while [ -e held ]; do : >waiting; sleep 0.05; done
if [ -e refusal ]; then cat refusal; exit 1; fi
"""


class Project(Cluster):
    """A spec for two nodes in one reservation."""

    def __init__(self, folder):
        require_programs("terraform")
        super().__init__(folder, "mega")
        self.cloud = folder / "cloud"
        self.cloud.mkdir()
        (self.cloud / "upload").write_text(UPLOAD)
        self.scratch = folder / "tmp"
        self.scratch.mkdir()
        self.env = {name: value for name, value in self.env.items() if not name.startswith("TF_")}
        self.env.update(GCP_STANDIN=str(self.cloud), CHECKPOINT_DISABLE="1", HOME=str(folder),
                        TMPDIR=str(self.scratch))
        # Each Terraform ends within a second, and would spend a quarter of it on garbage.
        self.env["GOGC"] = "off"
        self.wrap("gcluster", f'exec {GCLUSTER} "$@"')
        self.wrap("terraform", TERRAFORM)
        self.wrap("packer", "exit 1")
        self.gates.append(self)
        self.controller = self.slurm = None
        self.spec = {
            "apiVersion": "sconverge/v1",
            "kind": "Cluster",
            "name": self.name,
            "provider": {"type": "gcp", "project": "my-project", "region": "us-central1",
                         "zone": "us-central1-a", "stateBucket": "states"},
            "plan": "a3-megagpu-8g",
            "nodeSets": {"nodes_a": {"workers": 2, "reservation": "block-a"}},
            "partitions": {"main": {"nodes": "ALL", "default": True}},
        }

    def with_login_node(self, mounts=None, slurmdbd=False):
        """Slurm runs at once, but with none of the deployment's nodes."""
        key = new_key(self.folder, "id")
        platform = Slurm(self.folder / "platform", key)
        self.slurm = platform.cluster
        del self.slurm.spec["workers"]
        self.slurm.spec["nodeSets"] = {"early": {"workers": 1}}
        if slurmdbd:
            require_programs("slurmdbd", "mariadbd")
            self.slurm.spec["accounting"] = {}
        self.spec["provider"]["ssh"] = platform.boot(mounts or {})
        self.controller = Controller(self, self.slurm)
        config = self.folder / "ssh_config"
        config.write_text(f"IdentityFile {self.folder / 'id'}\nIdentitiesOnly yes\n"
                          "IdentityAgent none\nKexAlgorithms curve25519-sha256\n")
        self.env["SCONVERGE_SSH_CONFIG"] = str(config)
        return self

    # The cloud

    def state_files(self):
        return {path: path.read_bytes() for path in self.cloud.glob("states/**/*.tfstate")}

    def resources(self, templates=False):
        """What Terraform has made, by Toolkit's address."""
        return {each["index_key"]: each["attributes"]
                for text in self.state_files().values()
                for resource in json.loads(text or "{}").get("resources", [])
                for each in resource["instances"] if (resource["name"] == "template") == templates}

    def id_of(self, part):
        (found,) = [each["id"] for address, each in self.resources().items() if part in address]
        return found

    def inputs(self, name):
        values = [(each["input"] or {}).get("value", {}) for each in self.resources().values()]
        return [value[name] for value in values if name in value]

    def files_by(self, key):
        """The files in the controller's bucket that have this key, by its value."""
        files = [yaml.load(text, yaml.CSafeLoader) for text in self.inputs("content")]
        return {each[key]: each for each in files if key in each}

    def nodesets(self):
        return self.files_by("nodeset_name")

    def partitions(self):
        return self.files_by("partition_name")

    def vm_inputs(self, nodeset):
        """What a new VM of this nodeset is made from."""
        name = nodeset["nodeset_name"]
        (template,) = [each["input"]["value"] for address, each in self.resources(True).items()
                       if f'["{name}"]' in address]
        (config,) = self.files_by("slurm_conf_tpl").values()
        (script,) = [each[name] for each in self.inputs("startup") if name in each]
        return {"image": template.get("instance_image", {}).get("family"), "script": script,
                "reservation": nodeset["reservation_name"], "mounts": config["mounts"],
                "machine": template["machine_type"]}

    def sizes(self):
        return {name: each["node_count_static"] + each["node_count_dynamic_max"]
                for name, each in self.nodesets().items()}

    def applies(self):
        """The process id of each `terraform apply` so far."""
        path = self.cloud / "applies"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def hold(self):
        (self.cloud / "waiting").unlink(missing_ok=True)
        (self.cloud / "held").touch()

    def wait_held(self):
        wait_until((self.cloud / "waiting").exists, "Terraform is halfway")

    def let_go(self):
        (self.cloud / "held").unlink(missing_ok=True)

    def tear_down(self):
        self.stop_background()
        if self.controller:
            self.controller.stop()
        if self.slurm:
            self.slurm.tear_down()


def own_blueprint(project, home=None, **controller):
    modules = [
        {"id": "homefs", "source": FILESTORE, "use": ["net"], "settings": home or {}},
        {"id": "nodes_a", "source": NODESET, "use": ["net"],
         "settings": {"node_count_dynamic_max": 0}},
        {"id": "main", "source": PARTITION, "use": ["nodes_a"],
         "settings": {"partition_name": "main", "exclusive": False}},
        {"id": "ctl", "source": CONTROLLER, "use": ["net", "homefs", "main"],
         "settings": {"controller_startup_script": '$(ghpc_stage("boot/up.sh"))', **controller}},
    ]
    groups = [{"group": "base", "modules": [{"id": "net", "source": "modules/network/vpc"}]},
              {"group": "cluster", "modules": modules}]
    project.spec["provider"]["files"] = {"boot/up.sh": "#!/bin/sh\n"}
    project.spec["provider"]["blueprint"] = yaml.safe_dump(
        {"blueprint_name": "own", "vars": {}, "deployment_groups": groups})
