"""The JSON objects of the API. Lists of ads are sent in an ad file format instead."""

import json
from typing import TypedDict

PREFIX = "/v1"
MAX_URL_BYTES = 2**20
MAX_BODY_BYTES = 2**28


def json_text(value: object) -> str:
    """Return `value` as JSON. Infinity and NaN, which JSON lacks, become null."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


class Info(TypedDict):
    version: str
    pool: str  # "embedded", or the collector's address
    machine: str
    uid_domain: str
    caller: str | None  # the caller's user name; None over TCP
    administrator: bool
    pid: int
    started_at: int
    cycles: int
    last_cycle_at: int | None
    policy_files: list[str]
    manifest_knobs: dict[str, str]  # the knobs that a client needs to read a manifest


class Submitted(TypedDict):
    jobs: list[str]
    warnings: list[str]


class AssessmentRow(TypedDict):
    verdict: str  # "allow", "warn" or "reject"
    reasons: list[str]
    fixes: list[str]


class StepRow(TypedDict):
    rule: str
    removed: int
    left: int
    alone: int | None  # for a clause of the job: how many slots it accepts on its own


class HolderRow(TypedDict):
    submitter: str
    jobs: int


class RivalRow(HolderRow):
    why: str


class ExplanationRow(TypedDict):
    kind: str  # "job", "gang" or "slot"
    name: str
    state: str
    summary: str
    reason: str | None
    detail: str | None
    notes: list[str]
    funnel: list[StepRow]
    conflicts: list[list[str]]
    fixes: list[str]
    holders: list[HolderRow]
    ahead: list[RivalRow]
    evictions: list["EvictionRow"]
    requirements: str | None
    attributes: dict[str, str]
    would_match: str | None
    would_evict: list["EvictionRow"]
    matches_at: int | None


class UsageRow(TypedDict):
    """What one user, group or VO got. Shares are parts of the slot weight, and waits are in seconds."""

    name: str
    cpu_hours: float
    gpu_hours: float
    memory_gb_hours: float
    share_received: float | None
    share_due: float | None
    jobs_started: int
    wait_mean: float | None
    wait_max: float | None
    evictions_suffered: int
    evictions_caused: int
    lost_cpu_hours: float
    lost_gpu_hours: float


class UsageReport(TypedDict):
    since: int
    until: int
    recorded_since: int
    by: str
    rows: list[UsageRow]
    total: UsageRow
    warnings: list[str]


class Changed(TypedDict):
    """The result of a command on several jobs. Each job is changed or refused on its own."""

    changed: list[str]
    refused: dict[str, str]  # the reason, by job id or by a target that matched no job


class ReplicaCounts(TypedDict):
    replicas: int
    scheduled_replicas: int
    ready_replicas: int
    updated_replicas: int
    schedule_gated_replicas: int
    initializing_replicas: int


class ConditionRow(TypedDict):
    type: str  # "Available", "Progressing" or "ReplicaFailure"
    status: bool
    reason: str
    message: str
    since: int | None


class RoleRow(ReplicaCounts):
    name: str
    phase: str
    wanted: int
    minimum: int
    slots: list[str]


class GangRow(ReplicaCounts):
    gang: str
    submitter: str
    first_job: str
    phase: str  # "Creating", "Scheduling", "Starting", "Ready", "Updating", "Terminating" or "Failed"
    placement: str  # "waiting", "reserved", "starting", "running" or "broken"
    minimum: int
    roles: list[RoleRow]
    conditions: list[ConditionRow]
    requeues: int
    requeue_at: int | None
    domains: dict[str, str]
    reason: str | None
    detail: str | None
    reserved: list[str]
    starts_by: int | None
    schedd: str | None


class MatchRow(TypedDict):
    time: int
    job: str
    slot: str
    submitter: str
    preempts: str | None
    gang: str | None
    role: str | None
    vo: str | None


class EvictionRow(TypedDict):
    time: int
    job: str | None
    slot: str
    submitter: str
    by: str | None
    by_submitter: str | None
    vo: str | None
    by_vo: str | None
    reason: str
    rule: str
    retires_at: int
    retirement: int  # the seconds of running that the victim was guaranteed
    outcome: str  # "retiring", then "evicted" or "spared"; "ordered" in an HTCondor pool
    ended_at: int | None
    lost_cpu_seconds: float  # run time thrown away, times CPUs


class ShadowReport(TypedDict):
    verdict: str  # agrees, differs or too-early
    summary: str
    agreement: float | None
    since: int
    cycles: int
    our_matches: int
    their_matches: int
    submitters: list[dict[str, object]]  # submitter, ours, theirs, both, same_slot
