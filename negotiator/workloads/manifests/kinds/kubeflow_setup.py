"""The variables that Kubeflow's training operator and MPI operator give to each kind's pods."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from negotiator.workloads.manifests import operator_setup as setup
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Object
from negotiator.workloads.manifests.operator_setup import Setup

_UNBUFFERED = {"PYTHONUNBUFFERED": 1}
_ELASTIC = {"PET_MAX_RESTARTS": "maxRestarts", "PET_NPROC_PER_NODE": "nProcPerNode", "PET_RDZV_ID": "rdzvId"}


class _Replicas(NamedTuple):
    """A job's replica specs, by their lower-cased names."""

    job: Object
    specs: Mapping[str, Field]

    def count(self, role: str) -> int:
        return self.specs[role]["replicas"].number(1) if role in self.specs else 0

    @property
    def total(self) -> int:
        return sum(map(self.count, self.specs))

    def led_by(self, roles: tuple[str, ...], variables: Mapping[str, object]) -> Setup:
        """The master is the first of these roles that has pods. Its port may be stated in its container."""
        master = next(filter(self.count, (*roles, *self.specs)), next(iter(self.specs)))
        containers = self.specs[master]["template"]["spec"]["containers"].items()
        ports = (port for container in containers[:1] for port in container["ports"].items())
        names = (f"{self.job.kind}-port", "master")
        stated = (port["containerPort"].number(0) for port in ports if port["name"].text("") in names)
        return setup.around(master, variables, next(stated, None))


def setup_of(job: Object, specs: Mapping[str, Field], role: str) -> Setup:
    return _SETUPS[job.kind](_Replicas(job, specs), role)


def _pytorch(replicas: _Replicas, role: str) -> Setup:
    spec = replicas.job.spec
    processes, elastic = spec["nprocPerNode"].text(""), spec["elasticPolicy"]
    variables: dict[str, object] = {**_UNBUFFERED, "PET_NNODES": replicas.total}
    variables |= {"PET_NPROC_PER_NODE": processes} if processes else {}
    if "master" in replicas.specs:
        rank = setup.index_plus(role == "worker")
        size = replicas.total * (int(processes) if processes.isdecimal() and len(processes) < 9 else 1)
        variables |= setup.ranks(rank, size) | setup.torchrun_node(rank)
    if elastic:
        variables |= _rendezvous(elastic, replicas.count("worker"))
    return replicas.led_by(("master", "worker"), variables)


def _rendezvous(policy: Field, workers: int) -> dict[str, object]:
    least, most = policy["minReplicas"].number(workers), policy["maxReplicas"].number(workers)
    host = policy["rdzvHost"].text(setup.MASTER_ADDR)
    options = ",".join(
        f"{each['key'].text()}={each['value'].text('')}" for each in policy["rdzvConf"].items()
    )
    return {
        "PET_RDZV_ENDPOINT": f"{host}:{policy['rdzvPort'].text(setup.MASTER_PORT_NUMBER)}",
        "PET_RDZV_BACKEND": policy["rdzvBackend"].text("c10d"),
        "PET_NNODES": f"{least}:{most}",
        **{name: policy[field].text() for name, field in _ELASTIC.items() if policy[field]},
        **({"PET_RDZV_CONF": options} if options else {}),
        **({"PET_STANDALONE": ""} if policy["standalone"].flag() else {}),
    }


def _tensorflow(replicas: _Replicas, role: str) -> Setup:
    return replicas.led_by(("chief", "master", "worker"), setup.tf_config(role) if replicas.total > 1 else {})


def _mpi(replicas: _Replicas, role: str) -> Setup:
    spec = replicas.job.spec
    if role != "launcher":
        return Setup({"K_MPI_JOB_ROLE": "worker"})
    spec["mpiReplicaSpecs"].source.warn(
        "no ssh keys or servers are set up: mpirun must be able to reach the machines of its host file",
        replicas.specs[role].value.line,
    )
    implementation = spec["mpiImplementation"].choice(*setup.MPI_HOST_FILES, default="OpenMPI")
    roles = ["launcher"] * spec["runLauncherAsWorker"].flag() + ["worker"] * bool(replicas.count("worker"))
    return setup.with_host_file(implementation, roles or ["launcher"], spec["slotsPerWorker"].number(1))


def _xgboost(replicas: _Replicas, role: str) -> Setup:
    rank = setup.index_plus(replicas.count("master") if role == "worker" else 0)
    variables = {**_UNBUFFERED, **setup.ranks(rank, replicas.total)}
    if replicas.count("worker"):
        variables |= {"WORKER_ADDRS": setup.hosts_of("worker"), "WORKER_PORT": setup.MASTER_PORT_NUMBER}
    return replicas.led_by(("master",), variables)


def _jax(replicas: _Replicas, role: str) -> Setup:
    coordinator = {"COORDINATOR_ADDRESS": setup.MASTER_ADDR, "COORDINATOR_PORT": setup.MASTER_PORT_NUMBER}
    process = {"NUM_PROCESSES": replicas.total, "PROCESS_ID": setup.INDEX}
    return replicas.led_by(("worker",), {**_UNBUFFERED, **coordinator, **process})


def _paddle(replicas: _Replicas, role: str) -> Setup:
    variables = {"PADDLE_JOB_ID": replicas.job.name, "PADDLE_NNODES": replicas.total}
    variables["PADDLE_MASTER"] = setup.MASTER_ENDPOINT
    if "master" in replicas.specs:
        variables["PADDLE_SERVER_NUM" if role == "master" else "PADDLE_TRAINER_NUM"] = 1
    return replicas.led_by(("master", "worker"), {**_UNBUFFERED, **variables})


def _mxnet(replicas: _Replicas, role: str) -> Setup:
    variables = {
        "DMLC_PS_ROOT_URI": setup.MASTER_ADDR,
        "DMLC_PS_ROOT_PORT": setup.MASTER_PORT_NUMBER,
        "DMLC_NUM_SERVER": replicas.count("server"),
        "DMLC_NUM_WORKER": replicas.count("worker"),
        "DMLC_ROLE": role,
        **({"DMLC_WORKER_ID": setup.INDEX} if role == "worker" else {}),
    }
    return replicas.led_by(("scheduler",), variables)


_SETUPS: dict[str, Callable[[_Replicas, str], Setup]] = {
    "pytorchjob": _pytorch,
    "tfjob": _tensorflow,
    "mpijob": _mpi,
    "xgboostjob": _xgboost,
    "jaxjob": _jax,
    "paddlejob": _paddle,
    "mxjob": _mxnet,
}
