"""Stands in for Cluster Toolkit's `gcluster`, and for Google's Terraform provider.

It refuses a blueprint as Toolkit v1.95.0 would, for the inputs that it knows. What it writes is
planned and applied by real Terraform: a `terraform_data` for each of Toolkit's resources, keyed by
that resource's address. terraform_plan.py gives a plan those addresses back. $GCP_STANDIN is a
folder that plays the cloud.
"""

import argparse
import ipaddress
import json
import os
import re
import shutil
import sys
from pathlib import Path

import yaml

SLURM = "community/modules/{}/schedmd-slurm-gcp-v6-{}"
NODESET = SLURM.format("compute", "nodeset")
PARTITION = SLURM.format("compute", "partition")
CONTROLLER = SLURM.format("scheduler", "controller")
LOGIN = SLURM.format("scheduler", "login")
FILESTORE = "modules/file-system/filestore"
MOUNT = "modules/file-system/pre-existing-network-storage"
MACHINE = "machine_type disk_type disk_size_gb instance_image metadata labels enable_oslogin "
INPUTS = {
    NODESET: MACHINE + """name node_count_static node_count_dynamic_max reservation_name tags
        instance_image_custom additional_disks network_storage startup_script node_conf
        guest_accelerator enable_public_ips enable_spot_vm enable_placement bandwidth_tier
        on_host_maintenance advanced_machine_features subnetwork_self_link additional_networks""",
    PARTITION: """partition_name exclusive is_default partition_conf resume_timeout suspend_timeout
        suspend_time""",
    CONTROLLER: MACHINE + """slurm_cluster_name enable_controller_public_ips network_storage
        login_network_storage enable_default_mounts controller_state_disk controller_startup_script
        login_startup_script controller_startup_scripts_timeout login_startup_scripts_timeout
        compute_startup_scripts_timeout prolog_scripts epilog_scripts task_prolog_scripts
        task_epilog_scripts enable_external_prolog_epilog slurm_conf_template slurm_conf_tpl
        cgroup_conf_tpl slurmdbd_conf_tpl cloud_parameters enable_slurm_auth
        enable_cleanup_compute""",
    LOGIN: MACHINE + "name_prefix num_instances enable_login_public_ips",
    FILESTORE: "name local_mount size_gb filestore_tier filestore_share_name deletion_protection",
    "modules/network/vpc": "network_name subnetwork_name network_address_range mtu subnetworks",
    "modules/network/pre-existing-vpc": "network_name subnetwork_name",
    "modules/network/multivpc": """network_name_prefix network_count global_ip_address_range
        subnetwork_cidr_suffix mtu""",
    MOUNT: "server_ip remote_mount local_mount fs_type mount_options",
}


def check(condition, complaint):
    if not condition:
        sys.exit(f"Error: {complaint}")


def check_keys(found, allowed, what):
    unknown = sorted(set(found) - set(allowed.split()))
    check(not unknown, f"{what} has no {unknown}")


def expand(value, variables, source):
    """Only variables and staged files are known: any other `$(` is an error, unless escaped."""
    def evaluate(expression):
        if staged := re.fullmatch(r'ghpc_stage\("(.*)"\)', expression):
            return (source / staged[1]).read_text()
        name = expression.removeprefix("vars.")
        check(name != expression and name in variables, f"cannot evaluate $({expression})")
        return expand(variables[name], variables, source)

    if isinstance(value, dict):
        return {key: expand(each, variables, source) for key, each in value.items()}
    if isinstance(value, list):
        return [expand(each, variables, source) for each in value]
    if not isinstance(value, str):
        return value
    if whole := re.fullmatch(r"\$\(([^$]*)\)", value):
        return evaluate(whole[1])
    text = re.sub(r"(?<!\\)\$\(([^)]*)\)", lambda found: str(evaluate(found[1])), value)
    return text.replace("\\$(", "$(")


def read_modules(blueprint, variables, source):
    """By id. `inputs` has a module's settings, over the variables that its inputs are named for."""
    modules = {}
    for group in blueprint["deployment_groups"]:
        check_keys(group, "group modules terraform_backend terraform_providers", "a group")
        for module in group["modules"]:
            check_keys(module, "id source kind use settings outputs", "a module")
            check(module["id"] not in modules, f"two modules are {module['id']}")
            known, settings = INPUTS[module["source"]], module.get("settings", {})
            check_keys(settings, known, module["id"])
            given = {key: variables[key] for key in known.split() if key in variables}
            modules[module["id"]] = {**module, "group": group["group"],
                                     "inputs": expand(given | settings, variables, source)}
    for module in modules.values():
        check(set(module.get("use", [])) <= set(modules), f"{module['id']} uses an unknown module")
    return modules


def check_reservations(variables, source):
    """Each variable with such a name is looked up, even if no module reads it."""
    for name, value in variables.items():
        if re.fullmatch("(.*_)?reservation(_name)?", name):
            value = expand(value, variables, source)
            ended = Path(os.environ["GCP_STANDIN"]) / f"{value}.ended"
            check(not ended.exists(), f"test_reservation_exists: {value} was not found")


def address_range(module):
    """A network that exists already has the range of the system network in Google's guide."""
    key, default = {
        "modules/network/vpc": ("network_address_range", "10.0.0.0/9"),
        "modules/network/multivpc": ("global_ip_address_range", "172.16.0.0/12"),
        "modules/network/pre-existing-vpc": (None, "172.16.0.0/16"),
    }[module["source"]]
    return ipaddress.ip_network(module["inputs"].get(key, default))


def partition_conf(inputs):
    """The module always sets both timeouts, so those of `cloud_parameters` have no effect."""
    return {"Default": "YES" if inputs.get("is_default") else None,
            "SuspendTimeout": inputs.get("suspend_timeout", 120),
            "ResumeTimeout": inputs.get("resume_timeout", 300), **inputs.get("partition_conf", {})}


def shortened(name, longest):
    return re.sub("[^a-z0-9]", "", name)[:longest]


class Group:
    """The resources of one Terraform root."""

    def __init__(self, modules, variables):
        self.modules, self.variables = modules, variables
        self.plain, self.nodesets = {}, {}

    def add(self, address, replaced_by=None, **attributes):
        self.plain[address] = {"replaced_by": replaced_by, "attributes": attributes}

    def used(self, module, source):
        used = [self.modules[name] for name in module.get("use", [])]
        return [each for each in used if each["source"] == source]

    def add_nodeset(self, at, cluster, module):
        inputs = dict(module["inputs"])
        name = shortened(inputs.pop("name", module["id"]), 14)
        config = {"nodeset_name": name, "cluster": cluster,
                  "node_count_static": inputs.pop("node_count_static", 0),
                  "node_count_dynamic_max": inputs.pop("node_count_dynamic_max", 10),
                  "reservation_name": inputs.pop("reservation_name", ""),
                  "node_conf": inputs.pop("node_conf", {})}
        check(config["node_count_static"] + config["node_count_dynamic_max"], f"{name} is empty")
        check("Sockets" not in config["node_conf"], "Sockets is refused")
        ranges = [address_range(self.modules[used]) for used in module.get("use", [])
                  if "/network/" in self.modules[used]["source"]]
        check(not any(a.overlaps(b) for i, a in enumerate(ranges) for b in ranges[:i]),
              f"the networks of {name} overlap")
        self.add(f"{at}module.slurm_files.google_storage_bucket_object."
                 f'nodeset_startup_scripts["{name}"]',
                 startup={name: inputs.pop("startup_script", None)})
        features = inputs.get("advanced_machine_features", {"threads_per_core": 1})
        inputs["advanced_machine_features"] = [features]
        inputs["address"] = (f'{at}module.slurm_nodeset_template["{name}"].module.'
                             "instance_template.google_compute_instance_template.tpl")
        address = f'{at}module.slurm_files.google_storage_bucket_object.nodeset_config["{name}"]'
        self.nodesets[address] = {"config": config, "template": inputs}
        self.add(f'{at}module.nodeset_cleanup["{name}"].null_resource.script[0]', cluster)
        return config

    def add_controller(self, module):
        at, inputs = f"module.{module['id']}.", module["inputs"]
        cluster = inputs.get("slurm_cluster_name", shortened(self.variables["deployment_name"], 10))
        machine = [cluster, self.variables["zone"], *map(inputs.get, MACHINE.split())]
        self.add(f"{at}google_compute_instance_from_template.controller[0]", machine)
        self.add(f"{at}google_compute_disk.controller_disk[0]",
                 [cluster, self.variables["zone"], inputs.get("controller_state_disk")])
        self.add(f'{at}module.bucket[0].google_storage_bucket.buckets["files"]', cluster)
        mounts = [each["inputs"]["local_mount"] for each in self.used(module, MOUNT)]
        config = {**inputs, "slurm_conf_tpl": inputs.get("slurm_conf_template", ""),
                  "mounts": mounts}
        self.add(f"{at}module.slurm_files.google_storage_bucket_object.config",
                 content=json.dumps(config))
        for login in self.used(module, LOGIN):
            self.add(f'{at}module.login["{login["id"]}"].module.instance.'
                     "google_compute_instance_from_template.slurm_instance[0]",
                     [machine, login["inputs"]])
        for nodeset in self.used(module, NODESET):
            self.add_nodeset(at, cluster, nodeset)
        for partition in self.used(module, PARTITION):
            inputs = partition["inputs"]
            sets = [self.add_nodeset(at, cluster, each) for each in self.used(partition, NODESET)]
            name, static = inputs["partition_name"], any(x["node_count_static"] for x in sets)
            check(re.fullmatch("[a-z][a-z0-9-]*", name), "bad partition_name")
            check(not (static and inputs.get("exclusive", True)), f"{name} cannot be exclusive")
            check(sets, f"{name} has no nodeset")
            file = {"partition_name": name, "partition_conf": partition_conf(inputs),
                    "partition_nodeset": [each["nodeset_name"] for each in sets]}
            self.add(f'{at}google_storage_bucket_object.parition_config["{name}"]',
                     content=json.dumps(file))

    def add_module(self, module):
        at, inputs = f"module.{module['id']}.", module["inputs"]
        if module["source"] == CONTROLLER:
            self.add_controller(module)
        elif module["source"] == FILESTORE:
            self.add(f"{at}google_filestore_instance.filestore_instance",
                     inputs.get("filestore_tier"))
        elif module["source"] == "modules/network/vpc":
            network = inputs.get("network_name", f"{self.variables['deployment_name']}-net")
            for name in "fw-allow-internal-traffic", f"nat-ips-{self.variables['region']}-0":
                check(re.fullmatch("[a-z][-_a-z0-9]{0,62}", f"{network}-{name}"),
                      f"Google refuses the name {network}-{name}")
            self.add(f"{at}module.vpc.google_compute_network.network", inputs)

    def write(self, folder, state):
        """A nodeset's description names its template, so it is unknown while that is replaced."""
        description = ("${yamlencode(merge(each.value.config, "
                       "{instance_template = terraform_data.template[each.key].id}))}")
        nodesets = '${jsondecode(file("nodesets.json"))}'
        resources = {
            "plain": {"for_each": '${jsondecode(file("plain.json"))}',
                      "input": "${each.value.attributes}",
                      "triggers_replace": "${each.value.replaced_by}"},
            "template": {"for_each": nodesets, "input": "${each.value.template}",
                         "triggers_replace": "${each.value.template}"},
            "nodeset": {"for_each": nodesets, "input": {"content": description},
                        "triggers_replace": description, "depends_on": ["terraform_data.plain"],
                        "provisioner": [{"local-exec": {"command": '. "$GCP_STANDIN/upload"'}}]},
        }
        root = {"resource": {"terraform_data": resources}}
        if state:
            root["terraform"] = {"backend": {"local": {"path": str(state)}}}
        folder.mkdir(parents=True)
        for name, content in ("main.tf", root), ("plain", self.plain), ("nodesets", self.nodesets):
            (folder / f"{name}.json").write_text(json.dumps(content))


def state_path(backend, deployment, group):
    """A bucket is a folder of the cloud."""
    settings = backend["configuration"]
    if backend["type"] == "local":
        return settings["path"]
    return Path(os.environ["GCP_STANDIN"]) / settings["bucket"] / deployment / f"{group}.tfstate"


def create(arguments):
    blueprint = yaml.load(arguments.path.read_text(), yaml.CSafeLoader)
    check_keys(blueprint, """blueprint_name vars deployment_groups terraform_backend_defaults
        terraform_providers validators validation_level""", "a blueprint")
    deployment = yaml.load(arguments.d.read_text(), yaml.CSafeLoader)
    check_keys(deployment, "vars terraform_backend_defaults", "a deployment file")
    variables = blueprint.get("vars", {}) | deployment.get("vars", {})
    for name in "deployment_name", "project_id", "region", "zone":
        check(variables.get(name), f"variable {name} is not set")
    if arguments.l == "ERROR":
        check_reservations(variables, arguments.path.parent)
    modules = read_modules(blueprint, variables, arguments.path.parent)
    backend = (blueprint | deployment).get("terraform_backend_defaults")
    out = arguments.o / variables["deployment_name"]
    check(not out.exists(), f"{out} exists: use -w")
    names = [group["group"] for group in blueprint["deployment_groups"]]
    for name in names:
        group = Group(modules, variables)
        for module in modules.values():
            if module["group"] == name:
                group.add_module(module)
        state = backend and state_path(backend, variables["deployment_name"], name)
        group.write(out / name, state)
        if name != names[-1]:
            (out / name / "outputs.tf").touch()
            (out / name / "state-path").write_text(str(state))
        if name != names[0]:
            # Terraform fails without a value for it.
            (out / name / "inputs.tf").write_text('variable "network_id" {}\n')


def export_outputs(group):
    check(shutil.which("packer"),
          "Failed to setup dependencies: packer is missing. Download is explicitly disabled.")
    check(Path((group / "state-path").read_text()).exists(), "the group has not been applied")
    (group.parent / "exported").touch()


def import_inputs(group):
    check((group.parent / "exported").exists(), "no outputs have been exported")
    (group / "inputs.auto.tfvars").write_text('network_id = "net"\n')


def main():
    parser = argparse.ArgumentParser(prog="gcluster")
    parser.add_argument("command")
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("-d", type=Path)
    parser.add_argument("-o", type=Path)
    parser.add_argument("-l", choices=["ERROR", "WARNING", "IGNORE"])
    parser.add_argument("--download-dependencies", choices=["false"])
    arguments = parser.parse_args()
    {
        "create": lambda: create(arguments),
        "export-outputs": lambda: export_outputs(arguments.path),
        "import-inputs": lambda: import_inputs(arguments.path),
    }[arguments.command]()


if __name__ == "__main__":
    main()
