"""Describes a pod's first container in its job ad, and with `--run-on-host` makes it the job's command."""

import re
import shutil
from collections.abc import Mapping

from classads.nodes import reference
from negotiator.workloads.command_line import join_variables, join_words
from negotiator.workloads.manifests.expressions import call
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.workload import SubmitContext
from policies.language.values import quoted

_VARIABLE = re.compile(r"\$\$|\$\(([\w.-]+)\)")
_MAX_EXPANDED = 2**17  # what Linux takes as one argument or variable


def command_attributes(spec: Field, name: str, context: SubmitContext | None) -> dict[str, object]:
    containers = spec["containers"].items()
    first = containers[0] if containers else spec["containers"]
    described = {
        "ContainerImage": first["image"].text(""),
        "ContainerCommand": first["command"].texts(),
        "ContainerArgs": first["args"].texts(),
    }
    attributes: dict[str, object] = {key: value for key, value in described.items() if value}
    if context is None or not context.run_on_host:
        return attributes
    for other in (*containers[1:], *spec["initContainers"].items()):
        other.warn("is not run: only a pod's first container is")
    return attributes | _on_host(first, name, context)


def _on_host(container: Field, name: str, context: SubmitContext) -> dict[str, object]:
    command = container["command"]
    if not command.items():
        raise command.error("is missing, and an image's own command cannot run on the host")
    variables = _variables(container)
    program, *arguments = (
        _expanded(word, variables) for word in (*command.items(), *container["args"].items())
    )
    path = str(context.cwd / program) if "/" in program else program
    found = shutil.which(path, path=context.environment.get("PATH"))
    if found is None and context.check_files:
        raise command.error(f"names {quoted(program)}, which is no program on this host")
    job = (name, ".", reference("ClusterId"), ".", reference("ProcId"))
    return {
        "Cmd": found or path,
        "Arguments": join_words(arguments),
        "Environment": join_variables(variables),
        "Iwd": str(context.cwd),
        "Out": call("strcat", *job, ".out"),
        "Err": call("strcat", *job, ".err"),
    }


def _variables(container: Field) -> dict[str, str]:
    variables: dict[str, str] = {}
    for item in container["env"].items():
        if item["valueFrom"]:
            item["valueFrom"].warn("is not honoured: the variable is left unset")
        else:
            variables[item["name"].text()] = _expanded(item["value"], variables)
    if container["envFrom"]:
        container["envFrom"].warn("is not honoured: its variables are left unset")
    return variables


def _expanded(field: Field, variables: Mapping[str, str]) -> str:
    """Expand `$(NAME)` to an earlier variable, if there is one, and `$$` to `$`, as Kubernetes does."""
    text = field.text("")
    if len(text) + sum(len(variables.get(name, "")) for name in _VARIABLE.findall(text)) > _MAX_EXPANDED:
        raise field.error(f"comes to more than {_MAX_EXPANDED:,} characters")
    return _VARIABLE.sub(lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)
