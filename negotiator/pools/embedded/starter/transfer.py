"""Reads from a job's ad which files go into its sandbox, and which come out."""

import os
import re
from os.path import basename, join

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import Universe
from negotiator.pools.embedded.starter.child.messages import Launch, Transfer

_STDOUT, _STDERR = "_condor_stdout", "_condor_stderr"


def is_sandboxed(job: ClassAd) -> bool:
    """Whether the job runs in its scratch directory. `IF_NEEDED` does not, as its files are already here."""
    if job.string("ShouldTransferFiles", "").upper() != "YES":
        return False
    return job.integer("JobUniverse") not in (Universe.LOCAL, Universe.SCHEDULER)


def in_sandbox(launch: Launch, job: ClassAd, iwd: str, spool: str) -> Launch:
    """The launch of a job that runs in its scratch directory, on copies of its files."""
    launch, scratch = launch.copy(), launch["scratch"]
    when = job.string("WhenToTransferOutput", "").upper()
    transfer = launch["transfer"] = Transfer(
        iwd=iwd,
        output_directory=join(iwd, job.string("OutputDirectory", "")),
        executable=launch["argv"][0] if job.flag("TransferExecutable", True) else None,
        inputs=_names(job, "TransferInput") or [],
        outputs=_names(job, "TransferOutput"),
        checkpoint_files=_names(job, "TransferCheckpoint"),
        remaps=_remaps(job.string("TransferOutputRemaps", "")),
        streams={},
        preserve_paths=job.flag("PreserveRelativePaths"),
        success_code=job.integer("JobSuccessExitCode", 0) if when == "ON_SUCCESS" else None,
        save_on_eviction=when == "ON_EXIT_OR_EVICT",
        spool=spool,
    )
    command = job.string("Cmd", "")
    if transfer["executable"] or os.path.normpath(command) in map(basename, transfer["inputs"]):
        launch["argv"] = [join(scratch, basename(command)), *launch["argv"][1:]]
    stdin, stdout, stderr = (
        os.path.normpath(join(iwd, path)) for path in (launch["input"], launch["output"], launch["error"])
    )
    if _is_copied(job, "In", stdin):
        transfer["inputs"].append(stdin)
        stdin = basename(stdin)
    launch["input"] = stdin
    output, error = launch["output"], launch["error"]
    launch["output"] = _stream(transfer, _STDOUT, output) if _is_copied(job, "Out", stdout) else stdout
    if stderr == stdout:
        launch["error"] = launch["output"]
    else:
        launch["error"] = _stream(transfer, _STDERR, error) if _is_copied(job, "Err", stderr) else stderr
    return launch


def _is_copied(job: ClassAd, stream: str, path: str) -> bool:
    """Whether a standard stream is a file in the sandbox, and not the original opened in its place."""
    is_device = os.path.dirname(path) == "/dev"
    return not is_device and not job.flag(f"Stream{stream}") and job.flag(f"Transfer{stream}", True)


def _stream(transfer: Transfer, name: str, path: str) -> str:
    """Have the sandbox's file `name` delivered as `path`, or where a remap sends that."""
    path = transfer["remaps"].get(os.path.normpath(path), path)
    transfer["streams"][name] = os.path.normpath(join(transfer["output_directory"], path))
    return name


def _names(job: ClassAd, attribute: str) -> list[str] | None:
    text = job.string(attribute)
    return None if text is None else [name.strip() for name in text.strip('"').split(",") if name.strip()]


def _remaps(text: str) -> dict[str, str]:
    """Read `name = new; other = new`, in which a backslash escapes `=` and `;`."""
    remaps = {}
    for remap in filter(str.strip, re.split(r"(?<!\\);", text)):
        sides = [
            re.sub(r"\\([=;])", r"\1", side.strip()) for side in re.split(r"(?<!\\)=", remap, maxsplit=1)
        ]
        if len(sides) != 2 or not all(sides):
            raise InputError(f"{remap.strip()[:80]!r} in transfer_output_remaps is not name = new name")
        remaps[os.path.normpath(sides[0])] = sides[1]
    return remaps
