"""How a job's run ended."""

from attrs import frozen

from negotiator.model.jobs import JobKey


@frozen
class HoldReason:
    """Why a job is held: its HoldReason, HoldReasonCode and HoldReasonSubCode."""

    reason: str
    code: int
    subcode: int = 0


@frozen
class JobExit:
    """A run ends with an exit `code`, with a `signal`, or with a `failure` that holds the job."""

    job: JobKey
    code: int | None = None
    signal: int | None = None
    user_cpu: float = 0.0
    system_cpu: float = 0.0
    max_rss_kb: int = 0
    failure: HoldReason | None = None
    disk_kb: int = 0
    unprompted: bool = False  # it ended before any signal from the pool reached it
    transferred: bool = False  # its outputs or a checkpoint were copied from its sandbox
    shortage: str | None = None  # what the machine ran out of, if that kept the job from starting
