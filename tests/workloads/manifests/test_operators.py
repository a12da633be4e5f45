"""What each operator gives its pods, and what it does when one dies, as the operators' sources have it."""

import json
import subprocess

import pytest

from classads.ad import ClassAd
from negotiator.pools.gang_controller.variables import match_attributes
from negotiator.pools.schedd.dollars import expanded
from negotiator.workloads.command_line import arguments, environment
from tests.pools.gang_controller.scenario import Gang
from tests.workloads.manifests.scenario import thing

NO_LIMIT = 2**31 - 1
SPECS = {"TFJob": "tf", "XGBoostJob": "xgb"}


def pods(command=("true",), container=None, **spec):
    return {
        "spec": {
            "containers": [{"name": "c", "image": "x", "command": list(command), **(container or {})}],
            **spec,
        }
    }


def training(kind, roles, command=("true",), replica=None, **spec):
    specs = {name: {"replicas": n, "template": pods(command), **(replica or {})} for name, n in roles.items()}
    key = SPECS.get(kind, kind.removesuffix("Job").lower()) + "ReplicaSpecs"
    return thing(kind, "j", {key: specs, **spec}, api="kubeflow.org/v1")


def volcano(restart="Never", **spec):
    tasks = [
        {"name": name, "replicas": n, "template": pods(restartPolicy=restart)}
        for name, n in (("master", 1), ("worker", 2))
    ]
    return thing("Job", "j", {"tasks": tasks, **spec}, api="batch.volcano.sh/v1alpha1")


def groups(count=1, size=3, **group):
    spec = {"replicas": count, "leaderWorkerTemplate": {"size": size, "workerTemplate": pods(), **group}}
    return thing("LeaderWorkerSet", "j", spec)


def job_set(job, **spec):
    jobs = [{"name": "a", "template": {"spec": {"template": pods(schedulerName="kai-scheduler"), **job}}}]
    return thing("JobSet", "j", {"replicatedJobs": jobs, **spec})


@pytest.fixture
def started(cluster):
    """The members' ads as they are run. Member N is on the machine nN, and the gang's first port is 100."""

    def start(manifest):
        (ad,) = cluster.read([manifest], run_on_host=True).ads
        gang = Gang(ad.updated({"MasterPort": 100})).place()
        return [
            expanded(job, ClassAd(match_attributes(gang.told[proc])), 0) for proc, job in gang.jobs.items()
        ]

    return start


def values(jobs, names):
    return [" ".join(environment(job).get(name, "-") for name in names.split()) for job in jobs]


@pytest.mark.parametrize(
    ("manifest", "names", "expected"),
    [
        (
            training("PyTorchJob", {"Worker": 2, "Master": 1}),
            "RANK WORLD_SIZE MASTER_ADDR MASTER_PORT PET_NODE_RANK PET_NNODES",
            ["1 3 n2 100 1 3", "2 3 n2 100 2 3", "0 3 n2 100 0 3"],
        ),
        (
            training("PyTorchJob", {"Master": 1, "Worker": 1}, nprocPerNode="4"),
            "WORLD_SIZE PET_NPROC_PER_NODE",
            ["8 4"] * 2,
        ),
        (
            training("PyTorchJob", {"Worker": 2}, elasticPolicy={"minReplicas": 1, "maxReplicas": 3}),
            "RANK PET_RDZV_ENDPOINT PET_RDZV_BACKEND PET_NNODES",
            ["- n0:100 c10d 1:3"] * 2,
        ),
        (
            training("XGBoostJob", {"Master": 1, "Worker": 2}),
            "RANK WORLD_SIZE MASTER_ADDR WORKER_ADDRS",
            [f"{rank} 3 n0 n1,n2" for rank in range(3)],
        ),
        (
            training("JAXJob", {"Worker": 2}),
            "PROCESS_ID NUM_PROCESSES COORDINATOR_ADDRESS COORDINATOR_PORT",
            ["0 2 n0 100", "1 2 n0 100"],
        ),
        (training("PaddleJob", {"Worker": 2}), "PADDLE_MASTER PADDLE_NNODES", ["n0:100 2"] * 2),
        (
            training("MXJob", {"Worker": 1, "Scheduler": 1}),
            "DMLC_ROLE DMLC_PS_ROOT_URI DMLC_NUM_WORKER",
            ["worker n1 1", "scheduler n1 1"],
        ),
        (groups(), "LWS_WORKER_INDEX LWS_GROUP_SIZE LWS_LEADER_ADDRESS", ["0 3 n0", "1 3 n0", "2 3 n0"]),
        (
            volcano(plugins={"env": [], "svc": [], "pytorch": ["--master=master"]}),
            "VC_TASK_INDEX VC_WORKER_HOSTS VC_WORKER_NUM RANK MASTER_ADDR",
            ["0 n1,n2 2 0 n0", "0 n1,n2 2 1 n0", "1 n1,n2 2 2 n0"],
        ),
        (
            thing(
                "TrainJob",
                "j",
                {
                    "runtimeRef": {"name": "torch-distributed"},
                    "trainer": {"numNodes": 2, "command": ["true"]},
                },
            ),
            "PET_NODE_RANK PET_NNODES PET_NPROC_PER_NODE PET_MASTER_ADDR JOB_COMPLETION_INDEX",
            ["0 2 1 n0 0", "1 2 1 n0 1"],
        ),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_variables(started, manifest, names, expected):
    assert values(started(manifest), names) == expected


def test_tf_config_gives_each_task_a_port_of_its_own(started):
    last = started(training("TFJob", {"PS": 1, "Worker": 2}))[-1]
    assert json.loads(environment(last)["TF_CONFIG"]) == {
        "cluster": {"ps": ["n0:102"], "worker": ["n1:100", "n2:101"]},
        "task": {"type": "worker", "index": 1},
        "environment": "cloud",
    }


def test_arguments_may_use_the_operators_variables_and_other_dollars_stay_text(started):
    command = ["echo", "--at=$(MASTER_ADDR):$(RANK)", "$$$(Cpus)"]
    assert arguments(started(training("PyTorchJob", {"Master": 1, "Worker": 1}, command))[1]) == [
        "--at=n0:1",
        "$$(Cpus)",
    ]


@pytest.mark.parametrize(
    ("implementation", "variable", "lines"),
    [
        ("OpenMPI", "OMPI_MCA_orte_default_hostfile", "a slots=4\nb slots=2\n"),
        ("MPICH", "HYDRA_HOST_FILE", "a:4\nb:2\n"),
    ],
)
def test_an_mpi_launcher_gets_a_host_file(started, tmp_path, implementation, variable, lines):
    roles, command = {"Launcher": 1, "Worker": 3}, ["sh", "-c", f"cat ${variable}"]
    launcher = started(
        training("MPIJob", roles, command, slotsPerWorker=2, mpiImplementation=implementation)
    )[0]
    given = {"GANG_HOSTS_WORKER": "a,b,a", "_CONDOR_SCRATCH_DIR": str(tmp_path), "PATH": "/usr/bin:/bin"}
    assert subprocess.check_output([launcher["Cmd"], *arguments(launcher)], env=given, text=True) == lines


@pytest.mark.parametrize(
    ("manifest", "rule"),
    [
        (training("PyTorchJob", {"Master": 1}), ("replace", NO_LIMIT)),
        (training("PyTorchJob", {"Master": 1}, runPolicy={"backoffLimit": 2}), ("replace", 2)),
        (training("PyTorchJob", {"Master": 1}, replica={"restartPolicy": "Never"}), ("fail", 0)),
        (training("TFJob", {"Worker": 2}), ("fail", 0)),
        (training("MPIJob", {"Launcher": 1}), ("replace", 6)),
        (groups(), ("restart", NO_LIMIT)),
        (groups(restartPolicy="None"), ("replace", NO_LIMIT)),
        (job_set({}), ("replace", 6)),
        (job_set({"backoffLimit": 0}), ("fail", 0)),
        (job_set({"backoffLimit": 0}, failurePolicy={"maxRestarts": 4}), ("restart", 4)),
        (volcano(), ("replace", 0)),
        (volcano("OnFailure"), ("replace", NO_LIMIT)),
        (volcano(policies=[{"event": "PodFailed", "action": "RestartJob"}]), ("restart", 3)),
        (volcano(policies=[{"event": "PodFailed", "action": "AbortJob"}]), ("fail", 0)),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else value[0],
)
def test_what_a_death_means(started, manifest, rule):
    assert {(job["OnMemberFailure"], job["MaxRestarts"]) for job in started(manifest)} == {rule}


def test_the_exit_code_policy_retries_only_what_kubeflow_does(cluster):
    manifest = training("TFJob", {"Worker": 2}, replica={"restartPolicy": "ExitCode"})
    gang = Gang(*cluster.read([manifest], run_on_host=True).ads).place()
    assert gang.die(0, code=137).running == [0, 1]
    assert gang.die(0, code=1).wait(3).outcomes == {0: "failed", 1: "failed"}


def test_parameter_servers_go_when_the_first_worker_is_done(cluster):
    gang = Gang(*cluster.read([training("TFJob", {"PS": 1, "Worker": 2})], run_on_host=True).ads).place()
    assert gang.end(2).wait(100).running == [0, 1]
    assert gang.end(1).wait(3).outcomes[0] == "retired"


def test_a_probe_may_name_its_port(started):
    probe = {"httpGet": {"port": "web", "path": "up"}, "periodSeconds": 2}
    container = {"ports": [{"name": "web", "containerPort": 8080}], "readinessProbe": probe}
    (job,) = started(groups(size=1, workerTemplate=pods(container=container)))
    assert job["ReadinessProbe"] == ClassAd(
        '[ Port = 8080; Path = "/up"; Https = false; Headers = {}; Period = 2 ]'
    )
