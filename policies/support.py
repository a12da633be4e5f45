"""The one table of HTCondor's knobs that bear on a negotiator or on the embedded pool's slots.

A knob that `catalog.py` declares is honoured, whatever a row here says. Every other one has a row.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator
from enum import StrEnum
from fnmatch import fnmatchcase

import attrs

from classads.errors import InputError
from policies import catalog
from policies.config import DETECTED, Config
from policies.language import values
from policies.language.macros import Definition
from policies.policy import Policy


class Support(StrEnum):
    HONOURED = "honoured"
    HARMLESS = "harmless"  # we do not read it, and no job runs differently for that
    UNSUPPORTED = "unsupported"


class Scope(StrEnum):
    """Where a knob matters."""

    CYCLE = "every cycle"
    REAL_POOL = "an HTCondor pool"
    OWN_SLOTS = "the embedded pool"


@attrs.frozen
class KnobSupport:
    """One row of the table. `like_us` lists the values that ask for what we do, or nearly."""

    names: tuple[str, ...]  # each may hold a `*`
    support: Support
    scope: Scope
    reason: str
    like_us: tuple[str, ...] = ()


@attrs.frozen
class IgnoredKnob:
    """A knob that a policy sets to a value that we do not follow."""

    name: str
    definition: Definition
    row: KnobSupport

    @property
    def message(self) -> str:
        by = "the embedded pool" if self.row.scope is Scope.OWN_SLOTS else "this negotiator"
        return f"{self.name} is ignored by {by}: {self.row.reason}"


def _rows(support: Support, scope: Scope, *rows: tuple[str, ...]) -> list[KnobSupport]:
    return [
        KnobSupport(tuple(names.split()), support, scope, reason, tuple(alike))
        for names, reason, *alike in rows
    ]


_UNTIMED = "a cycle is bounded by steps, never by the clock"
_EXACT = "a dynamic slot gets exactly what its job asks for"
_SUBMIT_DEFAULTS = "a job gets the usual default, unless its submit file says otherwise"
_OWN_READING = "queues are read in our own way"

# Each row is: names, the reason, and then the values at which HTCondor behaves as we do.
TABLE: tuple[KnobSupport, ...] = (
    *_rows(
        Support.HONOURED,
        Scope.REAL_POOL,
        (
            "SEC_* ALLOW_* DENY_* AUTH_SSL_* SSL_* FS_* CERTIFICATE_MAPFILE* LEGACY_ALLOW_SEMANTICS "
            "USE_POOL_USERNAME_EQUIVALENT CONDOR_IDS",
            "a security setting is followed, or stops the daemon at its start",
        ),
        (
            "NO_DNS DEFAULT_DOMAIN_NAME NETWORK_HOSTNAME NETWORK_INTERFACE BIND_ALL_INTERFACES ENABLE_IPV? "
            "PREFER_*IPV4 HOST_ALIAS TCP_FORWARDING_HOST PRIVATE_NETWORK_* *LOWPORT *HIGHPORT "
            "USE_SHARED_PORT SHARED_PORT_* DAEMON_SOCKET_DIR CCB_ADDRESS COLLECTOR_PORT "
            "COLLECTOR_HOST_FOR_NEGOTIATOR *NOT_RESPONDING_TIMEOUT NEGOTIATOR_ADDRESS_FILE",
            "a network setting is followed, or stops the daemon at its start",
        ),
        (
            "HAD_* REPLICATION_* STATE_FILE NEGOTIATOR_STATE_FILE",
            "condor_had and condor_replication read these",
        ),
    ),
    *_rows(
        Support.UNSUPPORTED,
        Scope.CYCLE,
        ("STARTD_AD_REEVAL_EXPR", "CurMatches counts only the matches that are in flight"),
        ("MATCH_WORKING_CM_SLOTS", "claimed partitionable slots are not matched", "false"),
        ("CLASSAD_USER_MAP????_GROUP_PREFIX", "submitters are not renamed by their domain"),
        ("CLASSAD_USER_LIBS CLASSAD_USER_PYTHON_MODULES", "a call of a function from there gives an error"),
        ("STRICT_CLASSAD_EVALUATION", "a name that MY lacks is always looked up in TARGET", "false"),
    ),
    *_rows(
        Support.UNSUPPORTED,
        Scope.REAL_POOL,
        ("PLUGINS PLUGIN_DIR NEGOTIATOR_PLUGINS", "no plugin is loaded"),
        ("NEGOTIATOR_DAEMON_SHUTDOWN NEGOTIATOR_DAEMON_SHUTDOWN_FAST", "we stop only when told to", "false"),
    ),
    *_rows(
        Support.HARMLESS,
        Scope.REAL_POOL,
        ("NEGOTIATOR_MAX_TIME_PER_CYCLE", _UNTIMED, "1200"),
        ("NEGOTIATOR_MAX_TIME_PER_SUBMITTER", _UNTIMED, "60"),
        ("NEGOTIATOR_MAX_TIME_PER_PIESPIN", _UNTIMED, "120"),
        (
            "ENABLE_PERSISTENT_CONFIG",
            "condor_config_val -set is refused, and settings that it has stored stop the daemon",
            "false",
        ),
        ("ENABLE_RUNTIME_CONFIG", "condor_config_val -rset is refused", "false"),
        ("NEGOTIATOR_DEBUG", "the log has one level", "D_MATCH"),
        ("NEGOTIATOR_LOG MAX_NEGOTIATOR_LOG MAX_NUM_NEGOTIATOR_LOG", "the daemon's --log names its log"),
        ("NEGOTIATOR_MATCH_LOG", "`negotiator matches` lists the matches"),
        ("NEGOTIATOR_NUM_THREADS", "a cycle runs on one thread", "1"),
        ("NEGOTIATOR_INFORM_STARTD", "a startd hears of a match from the schedd", "false"),
        ("NEGOTIATOR_USE_NONBLOCKING_STARTD_CONTACT", "a startd hears of a match from the schedd", "true"),
        ("NEGOTIATOR_SOCKET_CACHE_SIZE", _OWN_READING, "500"),
        ("NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE", _OWN_READING, "200"),
        ("USE_RESOURCE_REQUEST_COUNTS NEGOTIATOR_PREFETCH_REQUESTS", _OWN_READING, "true"),
        ("NEGOTIATOR_PREFETCH_REQUESTS_MAX_TIME NEGOTIATOR_PREFETCH_REQUESTS_TIMEOUT", _OWN_READING, "60"),
        ("NEGOTIATOR_UPDATE_AFTER_CYCLE", "the Negotiator ad is sent after every cycle", "true", "false"),
        ("MAX_ACCOUNTANT_DATABASE_SIZE", "the accountant log is always written compactly", "1000000"),
        ("REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX", "list the names in REMOVE_SIGNIFICANT_ATTRIBUTES"),
        ("ACCOUNTANT_HOST HFS_MAX_ALLOCATION_ROUNDS HFS_ROUND_ROBIN_RATE", "HTCondor does not use it either"),
        ("NEG_SLEEP INSERT_NEGOTIATOR_CYCLE_TEST_DURATION", "it only slows HTCondor's own tests", "0"),
    ),
    *_rows(
        Support.UNSUPPORTED,
        Scope.OWN_SLOTS,
        ("WANT_SUSPEND", "no job is suspended, and PREEMPT is always evaluated", "false"),
        ("IS_OWNER", "no slot enters the Owner state; START alone turns jobs away", "false"),
        ("CLAIM_WORKLIFE", "a claim runs one job", "0", "1200"),
        ("CONSUMPTION_POLICY", _EXACT, "false"),
        ("MUST_MODIFY_REQUEST_EXPRS", "a job whose modified request does not fit gets its own", "false"),
        ("GPU_DISCOVERY_EXTRA", "each whole GPU is offered once, with its usual properties", "-extra"),
        ("EXECUTE SLOT*_EXECUTE", "scratch directories are made in the daemon's TMPDIR"),
        ("EVENT_LOG", "events go only to each job's own log"),
        ("MAX_TRANSFER_INPUT_MB MAX_TRANSFER_OUTPUT_MB", "files of any size are copied", "-1"),
        ("SYSTEM_MAX_RELEASES", "a job may be released any number of times", "-1"),
        ("SYSTEM_ON_VACATE_COOL_DOWN", "an evicted job may start again at once"),
        (
            "STARTD_CRON_JOBLIST BENCHMARKS_JOBLIST",
            "no program adds attributes; use STARTD_ATTRS",
            "mips kflops",
        ),
        (
            "STARTD_SLOT_ATTRS STARTD_SLOT_EXPRS STARTD_EVAL_SLOT_ATTRS",
            "slots do not see each other's attributes",
        ),
        ("STARTD_PARTITIONABLE_SLOT_ATTRS", "a partitionable slot lists only the usual Child attributes"),
        ("STARTD_LATCH_EXPRS STARTD_HEALTH_EXPRS", "those attributes are not published"),
        (
            "STARTD_CLASSAD_USER_MAP_NAMES",
            "userMap() has maps only in a cycle, not when a slot checks a match",
        ),
        ("STARTD_JOB_EXPRS", "write STARTD_JOB_ATTRS"),
        ("STARTD_RESOURCE_PREFIX", "a slot's name begins with slot", "slot"),
        ("STARTD_NAME", "slots are named after this machine"),
        ("SLOT_TYPE_*_BACKFILL ENABLE_BACKFILL", "there are no backfill slots", "false"),
        ("ENABLE_CLAIMABLE_PARTITIONABLE_SLOTS", "a partitionable slot is never claimed whole", "false"),
        ("COUNT_HYPERTHREAD_CPUS", "every hardware thread counts; set NUM_CPUS", "true"),
        ("RESERVED_DISK RESERVED_SWAP", "set DISK to what the slots may share", "0"),
        ("OFFLINE_MACHINE_RESOURCE_*", "leave those devices out of MACHINE_RESOURCE_<name>"),
        ("USER_JOB_WRAPPER", "jobs are started directly"),
        ("STARTER_JOB_ENVIRONMENT", "jobs get only the environment that they ask for"),
        ("*_JOB_HOOK_KEYWORD STARTER_DEFAULT_JOB_HOOK_KEYWORD", "no hook is run"),
        ("JOB_RENICE_INCREMENT STARTER_RLIMIT_AS", "jobs run with the daemon's priority and limits", "0"),
        ("ASSIGN_CPU_AFFINITY ENFORCE_CPU_AFFINITY", "only a NumaPolicy pins a job to CPUs", "false"),
        ("CGROUP_MEMORY_LIMIT_POLICY", "memory is not limited; use PREEMPT or WANT_HOLD", "none"),
        ("STARTD_ENFORCE_DISK_LIMITS ENCRYPT_EXECUTE_DIRECTORY", "jobs have no volume of their own", "false"),
        ("SINGULARITY_JOB USE_PID_NAMESPACES", "jobs are not put in containers", "false"),
        ("SLOT*_USER", "jobs do not run as a slot's user"),
        (
            "HIBERNATE_CHECK_INTERVAL STARTD_NOCLAIM_SHUTDOWN",
            "the machine is never put to sleep or shut down",
            "0",
        ),
        ("JOB_TRANSFORM_NAMES SUBMIT_REQUIREMENT_NAMES", "jobs are queued as they are submitted"),
        ("MAX_JOBS_PER_OWNER", "MAX_JOBS_SUBMITTED limits the whole queue", "100000"),
        ("MAX_JOBS_RUNNING", "use a ceiling or a concurrency limit", "10000"),
        ("MAX_JOBS_PER_SUBMISSION", "MAX_JOBS_SUBMITTED limits the whole queue", "20000"),
        ("START_VANILLA_UNIVERSE CURB_MATCHMAKING", "START alone turns jobs away"),
        ("JOB_START_DELAY", "a job starts as soon as it is matched", "0"),
        ("QUEUE_SUPER_USERS", "only root and the daemon's user are administrators", "root, condor"),
        ("IMMUTABLE_JOB_ATTRS PROTECTED_JOB_ATTRS", "owners may edit all that the pool does not set"),
        ("JOB_DEFAULT_REQUESTCPUS", _SUBMIT_DEFAULTS, "1"),
        ("JOB_DEFAULT_REQUESTMEMORY", _SUBMIT_DEFAULTS, "128"),
        ("DEFAULT_UNIVERSE", _SUBMIT_DEFAULTS, "vanilla"),
        ("DEFAULT_JOB_MAX_RETRIES", _SUBMIT_DEFAULTS, "2"),
        ("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES", _SUBMIT_DEFAULTS, "if_needed"),
        ("JOB_DEFAULT_REQUESTDISK DEFAULT_RANK DEFAULT_RANK_VANILLA", _SUBMIT_DEFAULTS),
        (
            "APPEND_REQUIREMENTS APPEND_REQ_VANILLA APPEND_RANK APPEND_RANK_VANILLA SUBMIT_ATTRS "
            "SUBMIT_TEMPLATE_NAMES EXTENDED_SUBMIT_COMMANDS",
            "nothing is added to a submit file",
        ),
        ("SUBMIT_ALLOW_GETENV", "any job may use getenv", "true"),
        ("JOB_INHERITS_STARTER_ENVIRONMENT", "jobs get only the environment that they ask for", "false"),
        ("NO_JOB_NETWORKING USE_DEFAULT_CONTAINER", "jobs are not put in containers", "false"),
        ("MOUNT_UNDER_SCRATCH", "jobs share the machine's /tmp, and TMPDIR is their scratch directory"),
        ("CGROUP_HARD_MEMORY_LIMIT_EXPR", "memory is not limited; use PREEMPT or WANT_HOLD"),
    ),
)


def row_of(name: str) -> KnobSupport | None:
    """Return the row of a knob that the catalog does not declare, if it has one."""
    name = name.upper()
    if name in _declared():
        return None
    plain, patterns = _index()
    return plain.get(name) or next((row for pattern, row in patterns if fnmatchcase(name, pattern)), None)


def ignored_knobs(policy: Policy, scopes: Collection[Scope]) -> Iterator[IgnoredKnob]:
    """Yield the knobs whose values would make HTCondor behave otherwise than we do."""
    for scope in scopes:
        config = policy.startd_config if scope is Scope.OWN_SLOTS else policy.config
        if not isinstance(config, Config):
            continue
        for name in dict.fromkeys(map(str.upper, config.names())):
            row, definition = row_of(name), config.definition(name)
            if not (row and definition) or row.scope is not scope or row.support is Support.HONOURED:
                continue
            if definition.location != DETECTED and _makes_a_difference(config, name, row):
                yield IgnoredKnob(name, definition, row)


def policy_warnings(policy: Policy, *scopes: Scope) -> list[str]:
    """Return what to tell someone who runs cycles with this policy, and perhaps serves a pool with it."""
    ignored = ignored_knobs(policy, (Scope.CYCLE, *scopes))
    unsupported = (knob for knob in ignored if knob.row.support is Support.UNSUPPORTED)
    return [*policy.warnings, *(f"{knob.definition.location}: {knob.message}" for knob in unsupported)]


def _makes_a_difference(config: Config, name: str, row: KnobSupport) -> bool:
    try:
        text = (config.lookup(name) or "").strip()
    except InputError:
        return True
    return bool(text) and _meaning(text) not in map(_meaning, row.like_us)


def _meaning(text: str) -> object:
    """Return something that is equal for equal values, such as `False` and `0`, or `1200` and `20 * 60`."""
    number = values.number(text)
    flag = values.boolean(text) if number is None else number
    return "".join(text.lower().split()) if flag is None else flag


@functools.cache
def _declared() -> frozenset[str]:
    return frozenset(knob.name.upper() for section in catalog.SECTIONS.values() for knob in section)


@functools.cache
def _index() -> tuple[dict[str, KnobSupport], list[tuple[str, KnobSupport]]]:
    pairs = [(name, row) for row in TABLE for name in row.names]
    patterns = [(name, row) for name, row in pairs if "*" in name or "?" in name]
    return dict(pairs), patterns
