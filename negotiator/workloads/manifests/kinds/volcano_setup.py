"""The variables that the plugins of a Volcano Job give to its pods."""

from negotiator.workloads.manifests import operator_setup as setup
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.operator_setup import Setup


def setup_of(spec: Field, task: str) -> Setup:
    counts = {
        each["name"].text(f"default{number}"): each["replicas"].number(0)
        for number, each in enumerate(spec["tasks"].items())
    }
    variables: dict[str, object] = {}
    around = Setup()
    for plugin, arguments in spec["plugins"].ignore().entries().items():
        options = dict(word.lstrip("-").partition("=")[::2] for word in arguments.texts())
        master, worker = options.get("master", "master"), options.get("worker", "worker")
        if plugin == "env":
            variables |= {"VC_TASK_INDEX": setup.INDEX, "VK_TASK_INDEX": setup.INDEX}
        elif plugin == "svc":
            for name, count in counts.items():
                stem = "VC_" + name.upper().replace("-", "_")
                variables |= {f"{stem}_NUM": count, f"{stem}_HOSTS": setup.hosts_of(name) if count else ""}
        elif plugin == "pytorch" and counts.get(master):
            size = counts[master] + counts.get(worker, 0)
            if task in (master, worker):
                variables |= setup.ranks(setup.index_plus(task == worker), size)
            port = options.get("port", "")
            around = setup.around(master, {}, int(port) if port.isdecimal() and len(port) < 6 else None)
        elif plugin == "mpi" and counts.get(worker):
            variables |= {"MPI_HOST": setup.hosts_of(worker)} if task == master else {}
        elif plugin == "tensorflow" and not options:
            variables |= setup.tf_config(task) if sum(counts.values()) > 1 else {}
        else:
            arguments.warn("is not honoured: its pods get no files or variables from it")
    return Setup(variables, attributes=around.attributes)
