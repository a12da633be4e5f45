"""Describes a pod's first container in its job ad and, for a job that is to run, makes it its command."""

import re
import shutil
from collections.abc import Mapping

from classads.nodes import reference
from negotiator.workloads.command_line import join_variables, join_words
from negotiator.workloads.manifests.expressions import call
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.probes import probe_attributes
from negotiator.workloads.manifests.template import PodTemplate
from negotiator.workloads.workload import SubmitContext
from policies.language.values import quoted

_VARIABLE = re.compile(r"\$\$|\$\(([\w.-]+)\)")
_MAX_EXPANDED = 2**17  # what Linux takes as one argument or variable
_OUR_MACRO = (
    "\0"  # stands for the `$$(` of an operator's variable, while those in the user's text are escaped
)


def command_attributes(template: PodTemplate, context: SubmitContext | None) -> dict[str, object]:
    spec = template.spec
    containers = spec["containers"].items()
    first = containers[0] if containers else spec["containers"]
    described = {
        "ContainerImage": first["image"].text(""),
        "ContainerCommand": first["command"].texts(),
        "ContainerArgs": first["args"].texts(),
    }
    attributes: dict[str, object] = {key: value for key, value in described.items() if value}
    if context is None or not context.runs_pods:
        return attributes
    for other in (*containers[1:], *spec["initContainers"].items()):
        other.warn("is not run: only a pod's first container is")
    if context.to_schedd:  # an HTCondor pool would really run an image that the ad names
        attributes = {} if context.run_on_host else _in_container(first)
    return attributes | _command(first, template, context) | probe_attributes(first)


def _in_container(container: Field) -> dict[str, object]:
    for unused in filter(None, (container["volumeMounts"], container["workingDir"])):
        unused.warn("is not honoured: the container starts in the job's sandbox, with no other volume")
    return {"ContainerImage": f"docker://{container['image'].text()}"}


def _command(container: Field, template: PodTemplate, context: SubmitContext) -> dict[str, object]:
    command, setup = container["command"], template.setup
    if not command.items() and context.run_on_host:
        raise command.error("is missing, and an image's own command cannot run on the host")
    if not command.items() and setup.prefix:
        raise command.error("is missing, and the operator's files cannot be made for an image's own command")
    added = {name: str(value).replace("$$(", _OUR_MACRO) for name, value in setup.variables.items()}
    variables = _variables(container, added)
    words = [_expanded(word, variables) for word in (*command.items(), *container["args"].items())]
    if context.run_on_host:
        words[0] = _program(words[0], command, context)
    words = [*setup.prefix, *map(_with_macros, words)]
    job = (template.owner.name, ".", reference("ClusterId"), ".", reference("ProcId"))
    return {
        **({"Cmd": words.pop(0)} if command.items() else {}),
        "Arguments": join_words(words),
        "Environment": join_variables({name: _with_macros(text) for name, text in variables.items()}),
        "Iwd": str(context.cwd),
        "Out": call("strcat", *job, ".out"),
        "Err": call("strcat", *job, ".err"),
        **setup.attributes,
    }


def _program(name: str, command: Field, context: SubmitContext) -> str:
    path = str(context.cwd / name) if "/" in name else name
    found = shutil.which(path, path=context.environment.get("PATH"))
    if found is None and context.check_files:
        raise command.error(f"names {quoted(name)}, which is no program on this host")
    return found or path


def _variables(container: Field, of_operator: Mapping[str, str]) -> dict[str, str]:
    variables = dict(of_operator)
    for item in container["env"].items():
        if item["valueFrom"]:
            item["valueFrom"].warn("is not honoured: the variable is left unset")
        else:
            variables[item["name"].text()] = _expanded(item["value"], variables)
    if container["envFrom"]:
        container["envFrom"].warn("is not honoured: its variables are left unset")
    return {**variables, **of_operator}


def _expanded(field: Field, variables: Mapping[str, str]) -> str:
    """Expand `$(NAME)` to an earlier variable, if there is one, and `$$` to `$`, as Kubernetes does."""
    text = field.text("")
    if _OUR_MACRO in text:
        raise field.error("has a NUL character, which no program can be given")
    if len(text) + sum(len(variables.get(name, "")) for name in _VARIABLE.findall(text)) > _MAX_EXPANDED:
        raise field.error(f"comes to more than {_MAX_EXPANDED:,} characters")
    return _VARIABLE.sub(lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


def _with_macros(text: str) -> str:
    return text.replace("$$(", "$$(DOLLARDOLLAR)(").replace(_OUR_MACRO, "$$(")
