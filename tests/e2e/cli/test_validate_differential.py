"""What `validate` accepts, a real slurmctld starts with.

DIFFERENTIAL_SEEDS=1000-3000 runs those seeds in place of the usual few.
"""

import csv
import getpass
import os
import random
import re
import signal
import socket
import subprocess

import pytest
import yaml

from support.paths import SCONVERGE
from support.ports import reserved_port
from support.require import require_programs
from support.wait import wait_until

pytestmark = pytest.mark.slurm

ENVIRONMENT = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin", "LC_ALL": "C"}
NUMBERS = "0 1 2 3 10 64 100 1000 65533 65535 100000 70000000 4294967295 UNLIMITED 010 -1 1k"
TIMES = "0 5 1:30 2:00:00 1-0 7-00:00:00 UNLIMITED 1h"
LOOPBACK = "=localhost(127.0.0.1)"
PROGRAMS = "/bin/true true"
SHARED_MEMORY = dict.fromkeys(
    ["DefMemPerCPU", "DefMemPerNode", "MaxMemPerCPU", "MaxMemPerNode"], "0 100 4000 UNLIMITED"
)
CPU_BINDS = "none core thread socket ldom cores verbose core,thread"
WEIGHTS = "CPU=1 CPU=1,Mem=0.25G cpu=2.0,node=1 GRES/gpu=2 License/matlab=1 CPU Disk=1 CPU=x"

# Keys that bear on each other are drawn together. A value is one of the words.
THEMES = [
    {
        "PreemptType": "preempt/none preempt/partition_prio preempt/qos",
        "PreemptMode": "OFF CANCEL REQUEUE SUSPEND SUSPEND,GANG GANG REQUEUE,GANG CANCEL,WITHIN",
        "PreemptExemptTime": TIMES,
    },
    {
        "SelectType": "select/linear select/cons_tres select/cons_res",
        "SelectTypeParameters": "CR_Core CR_CPU CR_Memory CR_Socket_Memory CR_LLN CR_Core,CR_LLN "
        "CR_ONE_TASK_PER_CORE CR_CPU,CR_ONE_TASK_PER_CORE CR_Memory,CR_PACK_NODES",
        "MaxNodeCount": "1 4 100 65536 65537",
    },
    SHARED_MEMORY,
    {"FirstJobId": NUMBERS, "MaxJobId": NUMBERS, "MaxJobCount": "1 2 1000"},
    {
        "MCSPlugin": "mcs/none mcs/user mcs/group",
        "MCSParameters": "enforced ondemand,select:root",
        "LaunchParameters": "enable_nss_slurm disable_send_gids,enable_nss_slurm",
        "TaskPluginParam": "Cores Verbose,Autobind=Threads SlurmdOffSpec",
        "SlurmctldParameters": "enable_configless idle_on_node_suspend,cloud_reg_addrs",
        "BcastExclude": "none /lib,/usr/lib lib",
        "GpuFreqDef": "high low,memory=high fast",
        "DependencyParameters": "kill_invalid_depend max_depend_depth=-1",
    },
    {"SuspendTime": "0 60 INFINITE", "SuspendProgram": PROGRAMS, "ResumeProgram": PROGRAMS},
    {
        "PriorityType": "priority/basic priority/multifactor",
        "PriorityDecayHalfLife": TIMES,
        "PriorityUsageResetPeriod": "NONE DAILY",
        "PriorityMaxAge": TIMES,
        "PriorityCalcPeriod": TIMES,
        "PriorityWeightTRES": WEIGHTS,
        "PriorityFlags": "NO_FAIR_TREE DEPTH_OBLIVIOUS,MAX_TRES FAST",
    },
    {
        "ProctrackType": "proctrack/linuxproc proctrack/cgroup",
        "PrologFlags": "Alloc Contain X11 NoHold Serial,DeferBatch",
        "JobContainerType": "job_container/none job_container/tmpfs",
        "TaskPlugin": "task/none task/affinity task/affinity,task/cgroup task/none,task/affinity",
        "JobAcctGatherType": "jobacct_gather/none jobacct_gather/linux",
        "JobAcctGatherParams": "UsePss NoShared OverMemoryKill UsePss,NoShared NoOverMemoryKill",
    },
    {
        "AccountingStorageEnforce": "associations limits,qos safe nojobs wckeys",
        "AccountingStorageTRES": "gres/gpu license/matlab gres/gpu,cpu gpu gres",
        "AccountingStoreFlags": "job_comment job_script job_env,job_comment comment",
        "GresTypes": "gpu gpu,mps gpu,shard mps nic",
        "Licenses": "matlab:4 matlab,ansys:2 matlab:x matlab*2",
    },
    {"PropagateResourceLimits": "ALL NONE CORE", "PropagateResourceLimitsExcept": "MEMLOCK ALL"},
    {
        "SchedulerType": "sched/backfill sched/builtin backfill",
        "SchedulerParameters": "bf_continue bf_window=0 defer,bf_interval=-5 max_rpc_cnt=x",
        "HealthCheckProgram": PROGRAMS,
        "HealthCheckNodeState": "ANY IDLE,CYCLE BUSY",
        "PrivateData": "jobs jobs,usage everything",
        "LogTimeFormat": "iso8601 short long",
        "CpuFreqDef": "Performance high fast",
        "CpuFreqGovernors": "OnDemand,Performance fast",
        "JobAcctGatherFrequency": "30 task=30,energy=0 often",
        "RequeueExit": "1-9,18 x",
        "SrunPortRange": "60001-63000 60001-60002 1-5",
        "MpiParams": "ports=12000-12999 ports=9-1 ports=x",
        "SuspendExcNodes": "a-0 a-[0-1]:1 nowhere",
        "SuspendExcParts": "p0 nowhere",
        "DownNodes": "a-0 nowhere",
        "Prolog": PROGRAMS,
    },
]
NODE_KEYS = {
    **dict.fromkeys(["Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket"], "0 1 2 3 8"),
    **dict.fromkeys(["ThreadsPerCore", "CPUs", "CoreSpecCount"], "0 1 2 8 64"),
    **dict.fromkeys(["RealMemory", "MemSpecLimit", "Weight", "TmpDisk"], "0 1 4000 UNLIMITED"),
    "CPUSpecList": "0 0-1 900 x",
    "CpuBind": CPU_BINDS,
    "Features": "ib ib,h100",
    "Gres": "gpu:2 gpu:a100:2 nic:1 gpu gpu:x mps:100 gpu:2,shard:8",
    "State": "UNKNOWN DOWN DRAIN FUTURE CLOUD IDLE FAIL",
}
PARTITION_KEYS = {
    **SHARED_MEMORY,
    **dict.fromkeys(["MaxTime", "DefaultTime"], TIMES),
    "AllowAccounts": "ml ALL",
    "DenyAccounts": "ml",
    "AllowGroups": "root ALL",
    "AllowQos": "normal ALL",
    "DenyQos": "low",
    "QOS": "normal",
    "Alternate": "p0 p1 nowhere",
    "CpuBind": CPU_BINDS,
    "OverSubscribe": "NO YES:2 FORCE:1 FORCE:0 EXCLUSIVE",
    "PreemptMode": "OFF CANCEL REQUEUE SUSPEND GANG SUSPEND,GANG",
    "SelectTypeParameters": "CR_Core CR_Socket_Memory CR_CPU",
    "Exclusive": "NO NODE USER TOPO YES",
    "State": "UP DOWN DRAIN INACTIVE",
    "SuspendTime": "0 60 INFINITE",
    "TRESBillingWeights": WEIGHTS,
}


def plain_keys(scope):
    """Every number and switch of the key table, but for ports."""
    with open("schemas/slurm-conf-keys.tsv") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["scope"] == scope]
    return {
        row["name"]: "YES NO true 0" if row["type"] == "boolean" else NUMBERS
        for row in rows
        if row["type"].startswith(("uint", "bool")) and not row["name"].endswith("Port")
    }


def draw(rng, keys, most):
    chosen = rng.sample(sorted(keys), rng.randint(0, min(most, len(keys))))
    return {key: rng.choice(keys[key].split()) for key in chosen}


def random_spec(seed, version):
    rng = random.Random(seed)
    slurm_conf = draw(rng, plain_keys("global"), 2)
    for theme in rng.sample(THEMES, 2):
        slurm_conf.update(draw(rng, theme, 3))
    plan = {"cpus": rng.choice([1, 8]), "memory": "4G", "gpus": rng.choice([0, 0, 2])}
    partitions = {
        f"p{number}": {
            "nodes": rng.choice(["ALL", "a", ["a", "b"], "a-[0-1]"]),
            **draw(rng, plain_keys("partition"), 1),
            **draw(rng, PARTITION_KEYS, 2),
        }
        for number in range(rng.randint(1, 2))
    }
    return {
        "apiVersion": "sconverge/v1",
        "kind": "Cluster",
        "name": "trial",
        "provider": {"type": "ssh", "controller": "localhost"},
        "slurmVersion": version,
        "nodeSets": {
            "a": {"hosts": "a-[0-1]", "plan": plan, "nodeConf": draw(rng, NODE_KEYS, 3)},
            "b": {"hosts": "b-0"},
        },
        "partitions": partitions,
        "slurmConf": slurm_conf,
    }


def at_loopback(line):
    """So that Slurm looks up no node's name."""
    return line[0] + " NodeAddr=" + ",".join(["127.0.0.1"] * (2 if "[" in line[1] else 1))


def has_ended(process):
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def stop(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def start(*argv, log):
    with open(log, "w") as out:
        return subprocess.Popen(
            argv, stdout=out, stderr=out, cwd=log.parent, env=ENVIRONMENT, start_new_session=True
        )


@pytest.fixture
def refusal(tmp_path_factory):
    """Starts slurmctld on loopback with a slurm.conf. Returns its complaints, or None if it ran."""
    require_programs("slurmctld", "munged")
    home = tmp_path_factory.mktemp("munge")
    (home / "key").touch(0o600)
    (home / "key").write_bytes(os.urandom(64))
    munged = start(
        "munged", "-F", "--force", f"--key-file={home}/key", f"--socket={home}/socket",
        f"--pid-file={home}/pid", f"--seed-file={home}/seed", log=home / "out",
    )

    def attempt(conf, port, closed_port):
        folder = tmp_path_factory.mktemp("trial")
        (folder / "slurm.conf").write_text(
            re.sub(r"(?m)^NodeName=(\S+)", at_loopback, conf).replace("=localhost", LOOPBACK)
            + f"SlurmUser={getpass.getuser()}\nStateSaveLocation={folder}\n"
            f"SlurmctldPidFile={folder}/pid\nAuthInfo=socket={home}/socket\nMailProg=/bin/true\n"
            f"SlurmctldPort={port}\nSlurmdPort={closed_port}\n"
            "CommunicationParameters=NoCtldInAddrAny\n"
        )
        log = folder / "out"
        daemon = start("slurmctld", "-D", "-f", folder / "slurm.conf", log=log)
        try:
            wait_until(
                lambda: has_ended(daemon) or "as primary" in log.read_text() and listens(port),
                "slurmctld listens or ends",
            )
            ended = has_ended(daemon)
        finally:
            stop(daemon)
        said = log.read_text()
        assert "Address already in use" not in said, said
        if not ended and "fatal:" not in said:
            return None
        complaints = re.findall(r"(?:error|fatal): (?!(?i:.*(?:pmix|state.* file))).*", said)
        return " / ".join(complaints[-2:]) or f"exit {daemon.returncode}"

    def judge(conf):
        with reserved_port() as port, reserved_port() as closed_port:
            return attempt(conf, port, closed_port)

    try:
        wait_until((home / "socket").exists, "munged listens")
        yield judge
    finally:
        stop(munged)


def run(*argv):
    return subprocess.run(argv, capture_output=True, text=True, env=ENVIRONMENT)


def test_the_trial_notices_a_refusal(refusal):
    conf = "ClusterName=t\nSlurmctldHost=localhost\nNodeName=a\nPartitionName=p Nodes=a\n"
    assert refusal(conf) is None
    assert "PreemptType" in refusal(conf + "PreemptType=preempt/qos\n")


@pytest.mark.long
def test_slurmctld_starts_with_what_validate_accepts(refusal, tmp_path):
    version = re.search(r"\d+\.\d+", run("slurmctld", "-V").stdout).group()
    first, last = map(int, os.environ.get("DIFFERENTIAL_SEEDS", "1-60").split("-"))
    accepted, refused = 0, []
    for seed in range(first, last + 1):
        path = tmp_path / f"{seed}.yaml"
        path.write_text(yaml.safe_dump(random_spec(seed, version)))
        checked, rendered = run(SCONVERGE, "validate", path), run(SCONVERGE, "render", path)
        assert checked.returncode == rendered.returncode, checked.stderr + rendered.stderr
        if checked.returncode:
            assert f"{seed}.yaml:" in checked.stdout + checked.stderr
            continue
        accepted += 1
        if why := refusal(rendered.stdout):
            refused.append(seed)
            print(f"seed {seed}: {why} <= {' '.join(rendered.stdout.split())}", flush=True)
    print(f"validate accepted {accepted} of {last - first + 1}")
    assert not refused
    assert accepted > (last - first) / 10
