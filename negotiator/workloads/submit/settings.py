"""Commands that each set an attribute or two, and the attributes that the file sets directly."""

from __future__ import annotations

import re
import signal

import attrs

from classads.parser import parse
from classads.values import UNDEFINED
from negotiator.model.jobs import JobStatus
from negotiator.workloads.submit.commands import INTEGER, JobAttributes, SubmitCommands
from policies.knob_types import BOOLEAN, EXPRESSION, TEXT, KnobType
from policies.language.values import BadValue, items, quoted

_SUBMITTED_ON_HOLD = 15
_DEFAULT_RETRIES = 2
_LIMIT = re.compile(r"[a-z_]\w*(?:\.\w+)*(?::(?:[0-9]+\.?[0-9]*|\.[0-9]+))?", re.ASCII)
_ATTRIBUTE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def _signal(text: str) -> str:
    try:
        if text.isdecimal():
            return signal.Signals(int(text)).name
        return signal.Signals["SIG" + text.upper().removeprefix("SIG")].name
    except (KeyError, ValueError):
        raise BadValue(f"{quoted(text)} is not a signal", "write a name like SIGINT, or a number") from None


def _limits(text: str) -> str:
    limits = sorted(items(text.lower()))
    for limit in limits:
        if not _LIMIT.fullmatch(limit):
            raise BadValue(f"{quoted(limit)} is not a limit", "write name or name:amount")
    return ",".join(limits)


def _account(text: str) -> str:
    if len(text.split()) > 1:
        raise BadValue(f"{quoted(text)} has a space in it", "write one word")
    return text


def _cuda_version(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,6})(?:\.([0-9]{1,2}))?", text)
    if match is None:
        raise BadValue(f"{quoted(text)} is not a version", "write one like 11 or 11.2")
    major = int(match[1])
    return major if major >= 1000 else major * 1000 + int(match[2] or 0)


_STRING = KnobType(
    "string", lambda text: text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
)
_FILES = KnobType("files", lambda text: ",".join(name.strip() for name in _STRING.parse(text).split(",")))
_SIGNAL = KnobType("signal", _signal)
_ACCOUNT = KnobType("account", _account)


@attrs.frozen
class _SimpleCommand:
    """A submit command that sets one attribute, and may also be written as that attribute's name."""

    attribute: str
    kind: KnobType[object]
    aliases: tuple[str, ...] = ()


SETTINGS = {
    "priority": _SimpleCommand("JobPrio", INTEGER, ("prio",)),
    "rank": _SimpleCommand("Rank", EXPRESSION, ("preferences",)),
    "batch_name": _SimpleCommand("JobBatchName", _STRING),
    "batch_id": _SimpleCommand("JobBatchId", _STRING),
    "description": _SimpleCommand("JobDescription", TEXT),
    "project_name": _SimpleCommand("ProjectName", TEXT),
    "max_job_retirement_time": _SimpleCommand("MaxJobRetirementTime", EXPRESSION),
    "job_max_vacate_time": _SimpleCommand("JobMaxVacateTime", EXPRESSION),
    "allowed_execute_duration": _SimpleCommand("AllowedExecuteDuration", EXPRESSION),
    "cuda_version": _SimpleCommand("CUDAVersion", KnobType("version", _cuda_version)),
    "kill_sig": _SimpleCommand("KillSig", _SIGNAL),
    "remove_kill_sig": _SimpleCommand("RemoveKillSig", _SIGNAL),
    "stream_output": _SimpleCommand("StreamOut", BOOLEAN),
    "stream_error": _SimpleCommand("StreamErr", BOOLEAN),
    "stream_input": _SimpleCommand("StreamIn", BOOLEAN),
    "allowed_job_duration": _SimpleCommand("AllowedJobDuration", EXPRESSION),
    "periodic_hold": _SimpleCommand("PeriodicHold", EXPRESSION),
    "periodic_hold_reason": _SimpleCommand("PeriodicHoldReason", EXPRESSION),
    "periodic_hold_subcode": _SimpleCommand("PeriodicHoldSubCode", EXPRESSION),
    "periodic_release": _SimpleCommand("PeriodicRelease", EXPRESSION),
    "periodic_remove": _SimpleCommand("PeriodicRemove", EXPRESSION),
    "periodic_vacate": _SimpleCommand("PeriodicVacate", EXPRESSION),
    "on_exit_hold": _SimpleCommand("OnExitHold", EXPRESSION),
    "on_exit_hold_reason": _SimpleCommand("OnExitHoldReason", EXPRESSION),
    "on_exit_hold_subcode": _SimpleCommand("OnExitHoldSubCode", EXPRESSION),
    "on_exit_remove": _SimpleCommand("OnExitRemove", EXPRESSION),
    "max_retries": _SimpleCommand("JobMaxRetries", INTEGER),
    "success_exit_code": _SimpleCommand("JobSuccessExitCode", INTEGER),
    "checkpoint_exit_code": _SimpleCommand("SuccessCheckpointExitCode", INTEGER),
    "job_lease_duration": _SimpleCommand("JobLeaseDuration", EXPRESSION),
    "leave_in_queue": _SimpleCommand("LeaveJobInQueue", EXPRESSION),
    "notify_user": _SimpleCommand("NotifyUser", TEXT),
    "deferral_time": _SimpleCommand("DeferralTime", EXPRESSION),
    "deferral_window": _SimpleCommand("DeferralWindow", EXPRESSION),
    "deferral_prep_time": _SimpleCommand("DeferralPrepTime", EXPRESSION),
    "docker_network_type": _SimpleCommand("DockerNetworkType", TEXT),
    "grid_resource": _SimpleCommand("GridResource", TEXT),
    "transfer_output_files": _SimpleCommand("TransferOutput", _FILES),
    "transfer_checkpoint_files": _SimpleCommand("TransferCheckpoint", TEXT),
    "transfer_output_remaps": _SimpleCommand("TransferOutputRemaps", _STRING),
    "log_xml": _SimpleCommand("UserLogUseXML", BOOLEAN),
    "transfer_plugins": _SimpleCommand("TransferPlugins", TEXT),
    "output_destination": _SimpleCommand("OutputDestination", TEXT),
    "output_directory": _SimpleCommand("OutputDirectory", TEXT),
    "preserve_relative_paths": _SimpleCommand("PreserveRelativePaths", BOOLEAN),
    "encrypt_execute_directory": _SimpleCommand("EncryptExecuteDirectory", BOOLEAN),
    "encrypt_input_files": _SimpleCommand("EncryptInputFiles", TEXT),
    "encrypt_output_files": _SimpleCommand("EncryptOutputFiles", TEXT),
    "dont_encrypt_input_files": _SimpleCommand("DontEncryptInputFiles", TEXT),
    "dont_encrypt_output_files": _SimpleCommand("DontEncryptOutputFiles", TEXT),
}


def setting_attributes(commands: SubmitCommands, owner: str) -> JobAttributes:
    job = _accounting(commands, owner) | _concurrency_limits(commands)
    for command, setting in SETTINGS.items():
        value = commands.value(setting.kind, command, *setting.aliases, setting.attribute)
        if value is not None:
            job[setting.attribute] = value
    if "DeferralTime" in job:
        job = {"DeferralWindow": 0, "DeferralPrepTime": 300, "ScheddInterval": 300} | job
    if "SuccessCheckpointExitCode" in job:
        job["WantFTOnCheckpoint"] = True
    job |= _retries(commands, job)
    if commands.flag("hold"):
        job["JobStatus"] = int(JobStatus.HELD)
        job |= {"HoldReason": "submitted on hold at user's request", "HoldReasonCode": _SUBMITTED_ON_HOLD}
    return job


def custom_attributes(commands: SubmitCommands) -> JobAttributes:
    """`+Name = expression` and `MY.Name = expression`."""
    job: JobAttributes = {}
    for name in commands.with_prefix("my."):
        if not _ATTRIBUTE_NAME.fullmatch(name):
            raise commands.error(
                f"{quoted(name)} cannot name an attribute", "use letters, digits and _", f"my.{name}"
            )
        expr = commands.value(_CUSTOM, f"my.{name}")
        job[name] = UNDEFINED if expr is None else expr
    return job


def _custom(text: str) -> object:
    try:
        return EXPRESSION.parse(text)
    except BadValue as problem:
        fix = problem.fix if '"' in text or "#" in text else "if it is a string, put it in double quotes"
        raise BadValue(problem.cause, fix, problem.offset) from None


_CUSTOM = KnobType("expression", _custom)


def _accounting(commands: SubmitCommands, owner: str) -> JobAttributes:
    job: JobAttributes = {}
    group = commands.value(_ACCOUNT, "accounting_group", "AccountingGroup")
    user = commands.value(_ACCOUNT, "accounting_group_user", "AcctGroupUser")
    if commands.flag("nice_user", "NiceUser"):
        job["MaxJobRetirementTime"] = 0
        if group:
            commands.warn(
                "accounting_group takes the place of nice_user's own group", "nice_user", "NiceUser"
            )
        group = group or "nice-user"
    if group:
        user = user or owner
        return job | {"AcctGroup": group, "AcctGroupUser": user, "AccountingGroup": f"{group}.{user}"}
    return {"AcctGroupUser": user, "AccountingGroup": user} if user else {}


def _retries(commands: SubmitCommands, job: JobAttributes) -> JobAttributes:
    """Implement `max_retries` as an `OnExitRemove` that is false until the job succeeds or runs out of
    retries.
    """
    until = commands.value(EXPRESSION, "retry_until")
    if until is None and not job.keys() & {"JobMaxRetries", "JobSuccessExitCode"}:
        return {}
    success = "JobSuccessExitCode" if "JobSuccessExitCode" in job else "0"
    ends = ["NumJobCompletions > JobMaxRetries", f"ExitCode =?= {success}"]
    if until is not None:
        ends.append(f"ExitCode =?= {until}" if str(until).isdecimal() else f"({until})")
    if "OnExitRemove" in job:
        ends.append(f"({job['OnExitRemove']})")
    return {
        "JobMaxRetries": job.get("JobMaxRetries", _DEFAULT_RETRIES),
        "OnExitHold": job.get("OnExitHold", False),
        "OnExitRemove": parse(" || ".join(ends)),
    }


def _concurrency_limits(commands: SubmitCommands) -> JobAttributes:
    listed = commands.value(KnobType("limits", _limits), "concurrency_limits")
    computed = commands.value(EXPRESSION, "concurrency_limits_expr")
    if listed and computed is not None:
        raise commands.error(
            "concurrency limits are given twice", "keep one of them", "concurrency_limits_expr"
        )
    return (
        {"ConcurrencyLimits": listed}
        if listed
        else {}
        if computed is None
        else {"ConcurrencyLimits": computed}
    )
