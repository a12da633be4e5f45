"""What an operator adds to its pods so that they find each other, written in terms of a gang's variables.

An operator names pods in its cluster's DNS, and gives them all one port. Our members share their machines'
addresses, so each has a port of its own.
"""

from collections.abc import Mapping

from attrs import field, frozen

from negotiator.model.gang.variables import MASTER_PORT, MASTER_ROLE, hosts_variable, macro

MASTER_ADDR, MASTER_PORT_NUMBER = macro("GANG_MASTER_ADDR"), macro("GANG_MASTER_PORT")
MASTER_ENDPOINT = f"{MASTER_ADDR}:{MASTER_PORT_NUMBER}"
INDEX = macro("GANG_INDEX")

# For each implementation of MPI: the variables that name the host file, and the form of a line in it.
MPI_HOST_FILES = {
    "OpenMPI": (("OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"), "$host slots=$slots"),
    "Intel": (("I_MPI_HYDRA_HOST_FILE",), "$host:$slots"),
    "MPICH": (("HYDRA_HOST_FILE",), "$host:$slots"),
}


@frozen
class Setup:
    """An operator's variables, a command to put before the pod's own, and attributes for its job."""

    variables: Mapping[str, object] = field(factory=dict)
    prefix: tuple[str, ...] = ()
    attributes: Mapping[str, object] = field(factory=dict)


def around(master: str, variables: Mapping[str, object], port: int | None = None) -> Setup:
    """Return a setup in which the first pod of the role `master` is the one that the others contact."""
    return Setup(variables, attributes={MASTER_ROLE: master, **({MASTER_PORT: port} if port else {})})


def index_plus(offset: int) -> str:
    return f"$$([GangIndex+{offset:d}])" if offset else INDEX


def ranks(rank: str, size: int) -> dict[str, object]:
    """The variables from which `torch.distributed` and XGBoost form their group."""
    return {"MASTER_ADDR": MASTER_ADDR, "MASTER_PORT": MASTER_PORT_NUMBER, "RANK": rank, "WORLD_SIZE": size}


def torchrun_node(rank: str) -> dict[str, object]:
    return {"PET_MASTER_ADDR": MASTER_ADDR, "PET_MASTER_PORT": MASTER_PORT_NUMBER, "PET_NODE_RANK": rank}


def tf_config(role: str) -> dict[str, object]:
    task = f'{{"type":"{role}","index":{INDEX}}}'
    return {"TF_CONFIG": f'{{"cluster":{macro("GANG_ADDRESSES")},"task":{task},"environment":"cloud"}}'}


def hosts_of(role: str) -> str:
    return macro(hosts_variable(role))


def with_host_file(implementation: str, roles: list[str], slots: int) -> Setup:
    """Return the setup of an MPI launcher, whose shell first writes a host file of these roles' machines."""
    names, line = MPI_HOST_FILES[implementation]
    hosts = ",".join(f"${hosts_variable(role)}" for role in roles)
    script = (
        'file="$_CONDOR_SCRATCH_DIR/.hostfile"; '
        f'echo "{hosts}" | tr , "\\n" | sort | uniq -c | '
        f'while read count host; do slots=$((count * {slots})); echo "{line}"; done > "$file"; '
        f"export {' '.join(f'{name}=$file' for name in names)}; "
        'exec "$@"'
    )
    return Setup({"K_MPI_JOB_ROLE": "launcher"}, ("/bin/sh", "-c", script, "sh"))
