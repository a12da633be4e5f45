"""`Policy`, which declares the negotiator's knobs. Each field is the knob of the same name."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from classads.errors import InputError
from classads.nodes import Expr
from policies.access import AccessLists
from policies.admission import ADMISSION, Admission
from policies.config import Config
from policies.corrections import CORRECTIONS, Corrections
from policies.groups import GroupConfig, read_groups
from policies.knob_types import BOOLEAN, EXPRESSION, NAMES, TEXT, integer, optional, real
from policies.knobs import Knob, knob, read_fields
from policies.limits import ConcurrencyLimits, read_limits
from policies.map_file import MapFile
from policies.user_maps import read_user_maps

_OPTIONAL_EXPRESSION = optional(EXPRESSION)
_MATCH_EXPR = "NegotiatorMatchExpr"


def _match_expressions(config: Config, macros: tuple[str, ...]) -> dict[str, Expr]:
    """As in HTCondor, a macro that is not set is left out."""
    read = {macro: Knob(macro, _OPTIONAL_EXPRESSION, "", "").read(config) for macro in macros}
    return {_MATCH_EXPR + macro.removeprefix(_MATCH_EXPR): expr for macro, expr in read.items() if expr}


@attrs.frozen(kw_only=True)
class Policy:
    """All that the configuration says about negotiation, typed and checked."""

    config: Config
    # The same files as a startd reads them. An error in that reading is raised only when slots are made.
    startd_config: Config | InputError = attrs.field(eq=False)
    groups: tuple[GroupConfig, ...]
    limits: ConcurrencyLimits
    access: AccessLists
    match_expressions: Mapping[str, Expr] = attrs.field(eq=False)  # by the attribute that slots get
    user_maps: Mapping[str, MapFile] = attrs.field(eq=False)  # by lower-cased name
    warnings: tuple[str, ...]

    corrections: Corrections = knob(
        CORRECTIONS,
        "all",
        "Which accidents of HTCondor's decisions to correct. Against a real pool the default is `none`.",
        name="NEGOTIATOR_CORRECTIONS",
    )

    # Timing
    negotiator_interval: float = knob(real(0.01), "60", "Seconds between cycles when nothing prompts one.")
    negotiator_cycle_delay: float = knob(
        real(), "20", "Least seconds from the end of a cycle to the start of the next.", implied=True
    )
    negotiator_min_interval: float = knob(real(), "5", "Least seconds between the starts of two cycles.")
    negotiator_read_config_before_cycle: bool = knob(
        BOOLEAN, "false", "Whether the daemon reloads the policy before each cycle."
    )
    classad_lifetime: float = knob(
        real(0.01), "900", "Seconds after `LastHeardFrom` at which a slot ad expires.", implied=True
    )
    periodic_expr_interval: float = knob(
        real(), "60", "Seconds between checks of `PeriodicHold` and its kin on the embedded pool; 0 is never."
    )
    event_lifetime: int = knob(integer(0), "2592000", "Seconds for which matches and evictions are kept.")
    history_lifetime: int = knob(integer(0), "2592000", "Seconds for which finished jobs are kept.")
    usage_lifetime: int = knob(integer(0), "31622400", "Seconds for which the hourly usage is kept.")
    usage_history_interval: int = knob(
        integer(0), "60", "Seconds between reads of a real pool's job histories; 0 reads only for `usage`."
    )
    max_jobs_submitted: int = knob(
        integer(0), "1000000", "Jobs that the embedded queue may hold. HTCondor's default is no limit."
    )
    max_request_rate: float = knob(
        real(0.1), "500", "Requests a second from one user or TCP address. Administrators have no limit."
    )
    saved_cycles_max_mb: float = knob(
        real(0, 2**30), "100", "Megabytes of recent cycles that are kept for `replay`; 0 keeps none."
    )

    match_timeout: int = knob(
        integer(1), "120", "Seconds that a match holds its slot before it is seen running."
    )

    # Admission
    negotiator_admission: Admission = knob(
        ADMISSION,
        "strict",
        "Whether a job that can never run is refused, let in with a warning, or not looked at.",
    )
    negotiator_admission_enforced: bool = knob(
        BOOLEAN, "false", "Whether users may ask only for stricter admission than `NEGOTIATOR_ADMISSION`."
    )
    negotiator_admission_timeout: float = knob(
        real(), "10", "Seconds after which a job is let in with a warning, and `why` stops looking for fixes."
    )

    # What takes part
    negotiator_slot_constraint: Expr | None = knob(
        _OPTIONAL_EXPRESSION, "", "Only slots for which this is true take part in a cycle."
    )
    negotiator_job_constraint: Expr | None = knob(
        _OPTIONAL_EXPRESSION, "", "Only jobs for which this is true take part in a cycle."
    )
    negotiator_submitter_constraint: Expr | None = knob(
        _OPTIONAL_EXPRESSION, "", "Only submitters for which this is true take part in a cycle."
    )
    negotiator_slot_poolsize_constraint: Expr | None = knob(
        _OPTIONAL_EXPRESSION,
        "$(GROUP_DYNAMIC_MACH_CONSTRAINT)",
        "Only slots for which this is true count toward the size of the pool.",
        implied=True,
    )
    group_dynamic_mach_constraint: Expr | None = knob(
        _OPTIONAL_EXPRESSION, "", "The older name of `NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT`."
    )
    negotiator_trim_shutdown_threshold: int = knob(
        integer(-(2**31)),
        "0",
        "Slots whose `DaemonShutdown` will be true within so many seconds are not matched.",
    )

    # Choosing a slot
    negotiator_pre_job_rank: Expr | None = knob(
        _OPTIONAL_EXPRESSION,
        "(10000000 * My.Rank) + (1000000 * (RemoteOwner =?= UNDEFINED)) - (100000 * Cpus) - Memory",
        "Orders a job's candidate slots, ahead of the job's `Rank`. `MY` is the slot.",
    )
    negotiator_post_job_rank: Expr | None = knob(
        _OPTIONAL_EXPRESSION,
        "(RemoteOwner =?= UNDEFINED) * "
        "(ifthenElse(isUndefined(KFlops), 1000, Kflops) - SlotID - 1.0e10*(Offline=?=True))",
        "Breaks the ties that the job's `Rank` leaves. `MY` is the slot.",
    )
    negotiator_ignore_job_ranks: bool = knob(
        BOOLEAN,
        "false",
        "Whether slots are ranked alike for all jobs, without `Rank` and `PREEMPTION_RANK`.",
        implied=True,
    )
    negotiator_matchlist_caching: bool = knob(
        BOOLEAN, "true", "Whether look-alike jobs reuse one list of candidates."
    )
    negotiator_depth_first: bool = knob(
        BOOLEAN,
        "false",
        "Whether the jobs that would also fit a matched slot are left for the schedd to put there.",
    )
    negotiator_match_exprs: tuple[str, ...] = knob(
        NAMES, "", "Macros that each slot and each match gets, as `NegotiatorMatchExpr<name>`."
    )
    negotiator_cross_slot_prios: bool = knob(
        BOOLEAN,
        "false",
        "Whether a slot that has `slot2_RemoteUser` gets `slot2_RemoteUserPrio` and its kin.",
    )

    # Preemption
    negotiator_consider_preemption: bool = knob(BOOLEAN, "true", "Whether claimed slots are candidates.")
    negotiator_consider_early_preemption: bool = knob(
        BOOLEAN, "false", "Whether a slot can be matched while its job has retirement time left."
    )
    allow_pslot_preemption: bool = knob(
        BOOLEAN, "false", "Whether several dynamic slots may be evicted for one larger job.", implied=True
    )
    preemption_requirements: Expr | None = knob(
        _OPTIONAL_EXPRESSION, "False", "When one submitter may evict another by priority. `MY` is the slot."
    )
    preemption_rank: Expr | None = knob(
        _OPTIONAL_EXPRESSION,
        "(RemoteUserPrio * 1000000) - ifThenElse(isUndefined(TotalJobRuntime), 0, TotalJobRuntime)",
        "Orders the claims that a job could evict. `MY` is the slot.",
    )
    preemption_requirements_stable: bool = knob(
        BOOLEAN, "true", "Whether `PREEMPTION_REQUIREMENTS` keeps its value through a cycle.", implied=True
    )
    preemption_rank_stable: bool = knob(
        BOOLEAN, "true", "Whether `PREEMPTION_RANK` keeps its value through a cycle.", implied=True
    )

    # Guards against thrash
    guest_min_share: float = knob(
        real(0, 1), "0", "The part of the pool's weight that guests get first, and that no sponsor evicts."
    )
    evicted_job_guarantee: int = knob(
        integer(), "0", "Seconds for which a job that was evicted once cannot be preempted on its next run."
    )
    evicted_job_guarantee_growth: float = knob(
        real(1, 1000), "2", "What each further eviction multiplies that time by."
    )
    max_evictions_per_hour: int | None = knob(
        optional(integer()), "", "The most jobs to preempt in any hour. If empty, there is no limit."
    )

    # Reservations
    reservation_max_count: int = knob(
        integer(),
        "10",
        "How many gangs and wide jobs may hold a reservation at once. 0 turns reservations off.",
    )
    reservation_max_fraction: float = knob(
        real(0, 1), "1.0", "How much of the pool's weight all reservations together may keep."
    )
    reservation_max_time: int = knob(integer(), "86400", "Seconds after which a reservation lapses.")
    reservation_max_idle_time: int = knob(
        integer(),
        "3600",
        "Seconds for which a reservation may keep slots idle while no job on them ends. It is then paused,"
        " and its next one gets twice as long. 0 never pauses.",
    )
    reservation_retry_delay: int = knob(
        integer(), "3600", "Seconds for which a submitter whose reservation lapsed may not reserve again."
    )

    # Fair share
    priority_halflife: float = knob(real(1e-5), "86400", "Seconds in which past usage loses half its weight.")
    default_prio_factor: float = knob(real(), "1000", "The priority factor of a submitter who has no other.")
    nice_user_prio_factor: float = knob(real(), "1e10", "The priority factor of `nice_user` jobs.")
    remote_prio_factor: float = knob(
        real(), "1e7", "The priority factor of submitters outside `ACCOUNTANT_LOCAL_DOMAIN`."
    )
    accountant_local_domain: str | None = knob(
        optional(TEXT), "", "The domain of local submitters. If empty, all are local."
    )
    uid_domain: str = knob(TEXT, "$(FULL_HOSTNAME)", "The domain in the names of this machine's users.")
    negotiator_ignore_user_priorities: bool = knob(
        BOOLEAN, "false", "Whether submitters are served in turn without a fair-share limit."
    )
    negotiator_use_slot_weights: bool = knob(
        BOOLEAN, "true", "Whether a slot counts for its `SlotWeight`, rather than for 1."
    )
    slot_weight: Expr | None = knob(_OPTIONAL_EXPRESSION, "Cpus", "What a slot costs whoever claims it.")
    force_negotiator_slot_weight: bool = knob(
        BOOLEAN, "false", "Whether `SLOT_WEIGHT` replaces each slot's own `SlotWeight`.", implied=True
    )
    negotiator_discount_suspended_resources: bool = knob(
        BOOLEAN, "false", "Whether a suspended claim is free of charge."
    )
    use_global_job_prios: bool = knob(
        BOOLEAN, "false", "Whether the higher `JobPrio` goes first among submitters of equal priority."
    )
    concurrency_limit_default: float = knob(
        real(), "2308032", "The concurrency limit that nothing else sets."
    )

    # Groups
    group_accept_surplus: bool = knob(BOOLEAN, "false", "The default of `GROUP_ACCEPT_SURPLUS_<group>`.")
    group_autoregroup: bool = knob(BOOLEAN, "false", "The default of `GROUP_AUTOREGROUP_<group>`.")
    negotiator_allow_quota_oversubscription: bool = knob(
        BOOLEAN, "true", "Whether fixed quotas may add up to more than their parent's."
    )
    negotiator_strict_enforce_quota: bool = knob(
        BOOLEAN, "true", "Whether a group is also held to its ancestors' quotas.", implied=True
    )
    negotiator_use_weighted_demand: bool = knob(
        BOOLEAN, "true", "Whether a group's demand is counted in slot weight, rather than in jobs."
    )
    group_quota_max_allocation_rounds: int = knob(
        integer(1), "3", "How often in a cycle unused quota is handed out again."
    )
    group_quota_round_robin_rate: float = knob(
        real(1), "1.0e100", "How much slot weight a group takes before the next has its turn."
    )
    group_sort_expr: Expr = knob(
        EXPRESSION,
        'ifThenElse(AccountingGroup=?="<none>",3.4e+38,'
        "ifThenElse(GroupQuota>0,GroupResourcesInUse/GroupQuota,3.3e+38))",
        "Groups negotiate in rising order of this.",
    )

    @classmethod
    def from_configs(cls, config: Config, startd_config: Config | InputError) -> Policy:
        knobs = read_fields(Policy, config)
        groups, group_warnings = read_groups(config)
        limits, limit_warnings = read_limits(config)
        warnings = (*config.warnings, *group_warnings, *limit_warnings)
        return cls(
            config=config,
            startd_config=startd_config,
            groups=groups,
            limits=limits,
            access=AccessLists.read(config),
            match_expressions=_match_expressions(config, knobs["negotiator_match_exprs"]),
            user_maps=read_user_maps(config),
            warnings=warnings,
            **knobs,
        )

    def concurrency_limit(self, name: str) -> float:
        return self.limits.of(name, self.concurrency_limit_default)

    def admission(self, asked: Admission | None) -> Admission:
        """Return the admission mode that applies to a user who asks for `asked`."""
        if asked is None:
            return self.negotiator_admission
        return asked.at_least(self.negotiator_admission) if self.negotiator_admission_enforced else asked

    def lookup(self, name: str, subsystem: str = "NEGOTIATOR") -> str | None:
        """Return the expanded text of any macro, or None if it is unset or empty."""
        if subsystem.upper() == "STARTD" and isinstance(self.startd_config, Config):
            return self.startd_config.lookup(name)
        return attrs.evolve(self.config, subsystem=subsystem.upper()).lookup(name)

    def is_set(self, name: str) -> bool:
        """Whether a file or the environment gives the knob a value, rather than leaving it its default."""
        return self.config.is_set(name)

    def overridden(self, knobs: Mapping[str, str]) -> Policy:
        """Return a copy of this policy with some knobs changed, as if by one more file."""
        startd = self.startd_config
        return self.from_configs(
            self.config.overridden(knobs), startd.overridden(knobs) if isinstance(startd, Config) else startd
        )

    def stock(self) -> Policy:
        """Return a copy of this policy with all corrections off, so that it decides as HTCondor does."""
        return self.overridden({"NEGOTIATOR_CORRECTIONS": "none"})
