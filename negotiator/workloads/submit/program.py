"""What a job runs, in which universe, and the files that go with it."""

from __future__ import annotations

import os

from negotiator.model.jobs import Universe
from negotiator.workloads.submit.commands import JobAttributes, SubmitCommands
from negotiator.workloads.submit.launch import initial_directory
from negotiator.workloads.workload import SubmitContext
from policies.knob_types import KnobType
from policies.language.values import BadValue, quoted

_UNIVERSES = {universe.name.lower(): universe for universe in Universe} | dict.fromkeys(
    ("docker", "container"), Universe.VANILLA
)
_EXECUTABLE = ("executable", "Cmd")


def _one_of(*choices: str) -> KnobType[str]:
    def parse(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip('"').lower():
                return choice
        raise BadValue(f"{quoted(text)} is not supported", "choose one of " + ", ".join(choices))

    return KnobType("choice", parse)


_UNIVERSE = _one_of(*_UNIVERSES)
_WHETHER = _one_of("YES", "NO", "IF_NEEDED", "TRUE", "FALSE")
_WHEN = _one_of("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS")


def program_attributes(commands: SubmitCommands, context: SubmitContext) -> JobAttributes:
    universe = commands.value(_UNIVERSE, "universe", "JobUniverse") or "vanilla"
    job: JobAttributes = {"JobUniverse": int(_UNIVERSES[universe]), **_container(commands, universe)}
    job |= _executable(commands, context, in_container="WantDocker" in job or "WantContainer" in job)
    job |= _transfer_mode(commands, context)
    inputs = _listed(commands.text("transfer_input_files", "TransferInputFiles"))
    image = str(job.get("ContainerImage", ""))
    if (
        image
        and not image.startswith(("docker://", "/cvmfs/"))
        and commands.flag("transfer_container", default=True)
    ):
        inputs.append(image)
        job["ContainerImage"] = os.path.basename(image.rstrip("/"))
    if inputs:
        job["TransferInput"] = ",".join(inputs)
    directory = initial_directory(commands, context) if inputs else ""
    program = _kilobytes(str(job["Cmd"])) if os.path.isabs(str(job["Cmd"])) else 0
    total = program + sum(_kilobytes(os.path.join(directory, name)) for name in inputs)
    sizes = {"DiskUsage": total, "TransferInputSizeMB": -(-total // 1024)}
    return job | {"ExecutableSize": program, "ImageSize": program, **sizes}


def _container(commands: SubmitCommands, universe: str) -> JobAttributes:
    docker, image = ((commands.text(name) or "").strip('"') for name in ("docker_image", "container_image"))
    if not (docker or image):
        if universe in ("docker", "container"):
            raise commands.error(
                f"the {universe} universe needs an image", f"set {universe}_image", "universe"
            )
        return {}
    if universe == "docker":
        return {"WantDocker": True, "DockerImage": docker or image.removeprefix("docker://")}
    if docker:
        return {"WantContainer": True, "WantDockerImage": True, "DockerImage": docker}
    kind = (
        "DockerImage" if image.startswith("docker:") else "SIF" if image.endswith(".sif") else "SandboxImage"
    )
    return {"WantContainer": True, f"Want{kind}": True, "ContainerImage": image}


def _executable(commands: SubmitCommands, context: SubmitContext, *, in_container: bool) -> JobAttributes:
    if commands.text("shell"):
        return {"Cmd": "/bin/sh", "TransferExecutable": False}
    name = commands.text(*_EXECUTABLE)
    if name is None and not in_container:
        raise commands.error("the job has no executable", "add executable = PATH above the queue statement")
    if name is None or not commands.flag("transfer_executable", "TransferExecutable", default=True):
        return {"Cmd": name or "", "TransferExecutable": False}
    path = os.path.normpath(os.path.join(context.cwd, name))
    if context.check_files and not in_container and "$$(" not in name and not os.path.isfile(path):
        raise commands.error(
            f"the executable {path} does not exist",
            "give its full path, or one from the current folder; PATH is not searched",
            *_EXECUTABLE,
        )
    return {"Cmd": path}


def _transfer_mode(commands: SubmitCommands, context: SubmitContext) -> JobAttributes:
    when = commands.value(_WHEN, "when_to_transfer_output", "WhenToTransferOutput") or "ON_EXIT"
    whether = commands.value(_WHETHER, "should_transfer_files", "ShouldTransferFiles")
    whether = whether or ("YES" if when == "ON_EXIT_OR_EVICT" else "IF_NEEDED")
    whether = {"TRUE": "YES", "FALSE": "NO"}.get(whether, whether)
    job: JobAttributes = {"ShouldTransferFiles": whether}
    if whether != "NO":
        job["WhenToTransferOutput"] = when
    if whether != "YES":
        job["FileSystemDomain"] = context.file_system_domain
    return job


def _listed(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").strip('"').split(",") if name.strip()]


def _kilobytes(path: str) -> int:
    """Return the size of a file, or of all files in a folder. A missing path has size 0."""
    paths = [path]
    if os.path.isdir(path):
        paths = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    return -(-sum(map(os.path.getsize, filter(os.path.isfile, paths))) // 1024)
