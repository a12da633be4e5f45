"""Reads what a pod's death means for its gang. Each kind has its own system's rule."""

from classads.parser import parse
from negotiator.model.gang.failure import MAX_RESTARTS, ON_FAILURE, OnFailure
from negotiator.workloads.manifests.fields import Field

NO_LIMIT = 2**31 - 1
JOB_BACKOFF_LIMIT = 6

_Attributes = dict[str, object]


def replaced(times: int = NO_LIMIT) -> _Attributes:
    return {ON_FAILURE: OnFailure.REPLACE.value, MAX_RESTARTS: times}


def restarted(times: int = NO_LIMIT) -> _Attributes:
    return {ON_FAILURE: OnFailure.RESTART.value, MAX_RESTARTS: times} if times else failing()


def failing() -> _Attributes:
    return {ON_FAILURE: OnFailure.FAIL.value, MAX_RESTARTS: 0}


def of_pod(spec: Field) -> _Attributes:
    """The kubelet's rule, for a pod whose controller has none."""
    policy = spec["restartPolicy"]
    return replaced(0 if isinstance(policy.value.content, str) and policy.text("") == "Never" else NO_LIMIT)


def backoff_limit(job_spec: Field) -> int:
    """How often a Job's pod runs again."""
    return job_spec["backoffLimitPerIndex"].number(job_spec["backoffLimit"].number(JOB_BACKOFF_LIMIT))


def of_job_set(spec: Field, job_spec: Field) -> _Attributes:
    """A Job replaces its own pods. Only when it gives up does the JobSet fail, or restart all its Jobs."""
    restarts = spec["failurePolicy"]["maxRestarts"]
    spec["failurePolicy"]["restartStrategy"].ignore()
    if not backoff_limit(job_spec):
        return restarted(restarts.number(0))
    if restarts.number(0):
        restarts.warn("is honoured only for Jobs with a backoffLimit of 0; the others replace their pods")
    return replaced(backoff_limit(job_spec))


def of_kubeflow(policy: Field, default: str, limit: int) -> _Attributes:
    """With `ExitCode`, only a signal or a status from 128 up is worth another try."""
    chosen = policy.choice("Always", "OnFailure", "Never", "ExitCode", default=default)
    if chosen == "ExitCode":
        is_final = parse(f"ExitBySignal =!= true && ExitCode < 128 || NumJobCompletions > {limit}")
        return failing() | {"OnExitRemove": is_final, ON_FAILURE: OnFailure.REPLACE.value}
    return failing() if chosen == "Never" else replaced(limit)
