"""What to run for a job: its command, environment, files and user."""

import math
import os
import pwd
import signal
from collections.abc import Mapping

from classads.ad import ClassAd
from classads.errors import InputError
from classads.formats.writing import write
from negotiator.model.gang.probe import probe_of
from negotiator.model.jobs import JobStatus
from negotiator.pools import clock
from negotiator.pools.embedded import numa
from negotiator.pools.embedded.starter.child.messages import Identity, Launch
from negotiator.pools.embedded.starter.run_files import RunFiles
from negotiator.pools.embedded.starter.transfer import in_sandbox, is_sandboxed
from negotiator.pools.schedd.job_states import PROBE_PASSED
from negotiator.pools.startd.ads import as_of
from negotiator.workloads import command_line

_JOB_AD, _MACHINE_AD = ".job.ad", ".machine.ad"
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
_THREAD_COUNTS = (
    *("CUBACORES", "GOMAXPROCS", "JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
    *("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT", "ROOT_MAX_THREADS"),
    *("TF_LOOP_PARALLEL_ITERATIONS", "TF_NUM_THREADS"),
)


def launch_of(
    job: ClassAd, slot: ClassAd, uid: int, environment: Mapping[str, str], files: RunFiles, interval: float
) -> Launch:
    """`environment` overrides the job's own. Raises InputError if the ad does not say what to run."""
    command = job.string("Cmd")
    if not command:
        raise InputError("it has no Cmd")
    iwd, scratch = job.string("Iwd") or "/", files.new_scratch()
    ads = {_JOB_AD: job, _MACHINE_AD: as_of(slot, clock.now())}
    directory = scratch if is_sandboxed(job) else iwd
    launch = Launch(
        argv=[os.path.join(iwd, command), *command_line.arguments(job)],
        environment={
            **_defaults(slot, uid, scratch),
            **_own_environment(job),
            **_facts(slot, directory, scratch),
            **environment,
        },
        directory=directory,
        scratch=scratch,
        scratch_files={name: write([ad], "long") for name, ad in ads.items()},
        input=job.string("In") or os.devnull,
        output=job.string("Out") or os.devnull,
        error=job.string("Err") or os.devnull,
        exit_file=str(files.exit_file(job)),
        cpus=numa.cpus_for(slot, numa.detect_nodes()) if "AssignedNumaNode" in slot else [],
        identity=identity_of(uid),
        transfer=None,
        checkpoint_code=job.integer("SuccessCheckpointExitCode"),
        polling_interval=interval,
        probe=probe_of(job) if PROBE_PASSED in job else None,
    )
    return in_sandbox(launch, job, iwd, str(files.spool(job))) if is_sandboxed(job) else launch


def soft_kill_signal(job: ClassAd) -> int:
    """The signal that the job wants for its removal or eviction; SIGTERM if it names none."""
    is_removed = job.integer("JobStatus") == JobStatus.REMOVED
    attribute = "RemoveKillSig" if is_removed and "RemoveKillSig" in job else "KillSig"
    named = signal.Signals.__members__.get("SIG" + job.string(attribute, "").upper().removeprefix("SIG"))
    number = job.integer(attribute, named or 0)
    return number if number in signal.valid_signals() else signal.SIGTERM


def _own_environment(job: ClassAd) -> dict[str, str]:
    try:
        return command_line.environment(job)
    except InputError as error:  # its cause quotes the environment, and anyone may read a hold reason
        raise InputError("its environment is malformed", fix=error.fix) from None


def identity_of(uid: int) -> Identity | None:
    """The user and groups to change to. None if the daemon is not root, and so cannot."""
    if os.geteuid() != 0:
        return None
    account = _account(uid)
    if account is None:
        # As in a container: a user that has no name belongs to no group but the one that owns nothing.
        return Identity(uid=uid, gid=65534, groups=[])
    return Identity(uid=uid, gid=account.pw_gid, groups=os.getgrouplist(account.pw_name, account.pw_gid))


def _account(uid: int) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwuid(uid)
    except KeyError:
        return None


def _defaults(slot: ClassAd, uid: int, scratch: str) -> dict[str, str]:
    """What the job may override."""
    threads = str(max(1, math.ceil(slot.number("Cpus", 1))))
    defaults = dict.fromkeys(_THREAD_COUNTS, threads) | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch)
    defaults["PATH"] = _DEFAULT_PATH
    if account := _account(uid):
        defaults["HOME"] = account.pw_dir
    return defaults


def _facts(slot: ClassAd, directory: str, scratch: str) -> dict[str, str]:
    """Where the job runs, and which devices are its own."""
    facts = {
        "BATCH_SYSTEM": "HTCondor",
        "_CONDOR_SLOT": slot.string("Name", "").partition("@")[0],
        "_CONDOR_JOB_IWD": directory,
        "_CONDOR_SCRATCH_DIR": scratch,
        "_CONDOR_JOB_AD": os.path.join(scratch, _JOB_AD),
        "_CONDOR_MACHINE_AD": os.path.join(scratch, _MACHINE_AD),
    }
    for resource in slot.string("MachineResources", "").split():
        if devices := slot.string(f"Assigned{resource}"):
            facts[f"_CONDOR_Assigned{resource}"] = devices
    if (node := slot.integer("AssignedNumaNode")) is not None:
        facts["_CONDOR_AssignedNumaNode"] = str(node)
    if slot.number("TotalGPUs"):
        gpus = slot.string("AssignedGPUs", "").split(",")
        if any(gpus) or not slot.number("GPUs"):  # fractions of GPUs have no names to tell
            facts["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.removeprefix("CUDA") for gpu in gpus)
    return facts
