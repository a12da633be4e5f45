"""Decides which attributes to ask for: those that the cycle reads by name, or that expressions mention.

When asked for an attribute, a daemon also sends those that it refers to in the same ad. References to the
other ad of a match are learned here, from the ads as they arrive.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import attrs

from classads.ad import ClassAd
from classads.entries import Entry, Layout
from classads.nodes import Expr, literal
from classads.parser import parse
from negotiator.model.access import NAMING_KEYS
from negotiator.model.attributes import CLAIM_KEYS, JOB_KEYS, MERGE_KEYS, SLOT_KEYS, keys_in
from negotiator.model.jobs import PRIORITY_KEYS
from negotiator.model.slots import HOLDER_ATTRIBUTES
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.handshake import words
from negotiator.pools.htcondor.settings import PoolSettings

_MAX_NAMES = 2000
_OVER_GROUPS = "group_sort_expr"

_OF_CLAIMS = keys_in("""
    Name MyAddress DynamicSlot State Activity RemoteUser AccountingGroup SlotWeight ConcurrencyLimits JobId
    GlobalJobId JobStart AvailableGPUs Cpus Memory Disk GPUs
""")
_OF_SHUTDOWNS = keys_in("DaemonShutdown DaemonShutdownFast MyCurrentTime")
_OF_ANOTHER_SLOT = re.compile(r"([a-z]+[0-9]+_)remote(user|group)[a-z]*")
_PER_JOB = keys_in("""
    ClusterId ProcId GlobalJobId JobId AutoClusterId QDate EnteredCurrentStatus JobCurrentStartDate
    JobStartDate LastMatchTime LastRejMatchTime ShadowBday DAGNodeName GangIndex Args Arguments Env
    Environment In Out Err Iwd UserLog TransferInput CurrentTime ServerTime
""")
_OF_SINGLE_JOBS = keys_in("JobStatus MinHosts Owner RemoteHost GangRole GangCluster").union(PRIORITY_KEYS)
_OF_GANG_MEMBERS = keys_in("""
    Ready MaxRestarts OnMemberFailure EndsGang MasterRole MasterPort ScheduleTimeout TerminationDelay QDate
    JobMaxVacateTime NumJobCompletions LastRemoteWallClockTime EnteredCurrentStatus ExitCode ExitBySignal
    HoldReason VacateReason TransferringInput
""")  # for the gang controller
_RESERVING = keys_in("Gang GangName GangSize NumaPolicy")  # such a job may reserve slots that are busy
_NOT_IN_IDLE_JOBS = keys_in("JobId AutoClusterId CurrentTime ServerTime")
_ONLY_IP_VERSION = {4: r"^<[0-9](?!.*addrs=[^&>]*\[)", 6: r"^<\[(?!.*addrs=([^&>]*\+)?[0-9])"}
_NEVER_OF_JOBS = re.compile(
    r"slot[0-9]+_.*|remote(user|owner|group).*|submitt[eo]r.*|negotiatormatchexpr.*|lastheardfrom|kflops|mips"
    r"|d?slotid|(dynamic|partitionable)slot|offline|machinematchcount|machinelastmatchtime|totaljobruntime"
)
_KEYWORDS = keys_in("true false undefined error is isnt my target other parent self")
_TOKEN = re.compile(
    r"""
    "(?:\\"|[^"])*"
    # The schedd's name is the same in all its jobs. HTCondor's own WithinResourceLimits reads it like this.
    | \bsplit \( \s* (?:target\.)? globaljobid \s* , \s* "\#" \s* \) \[0\]
    | \b (?P<computed> eval(?=\s*\() | (?:my|target)(?=\s*\[) )
    | (?<![\w.]) (?: (?P<scope>my|target|other) \s*\.\s* )? (?P<name>[a-z_]\w*+)
      (?! \s* (?: \( | =(?![=?!]) ) )  # neither a function nor a definition in a nested ad
    """,
    re.VERBOSE | re.ASCII,
)


class _NamesInText(NamedTuple):
    theirs: frozenset[str]  # as `TARGET.x`
    others: frozenset[str]
    computes_own_names: bool  # as `MY[x]` and `eval(x)` do
    computes_their_names: bool


class JobQuestions(NamedTuple):
    """What to ask of the schedds."""

    names: frozenset[str]  # the attributes to read from a job that is fetched singly; empty means all
    significant: Sequence[str]  # those that tell requests apart; a schedd never forgets one
    per_job: frozenset[str]  # those that rules read, but that would make a request of each job
    grouping: frozenset[str]  # all those that tell idle jobs apart
    forecasts: bool  # whether a cycle may need to know when running jobs end
    lone_ip_versions: frozenset[int]  # has 4 if some slot has only IPv4, and 6 if one has only IPv6

    def ip_clause(self, schedd: Address) -> ClassAd | None:
        """Return a requirement that keeps a schedd's jobs off the slots whose IP version the schedd lacks.

        Return None if there are no such slots.
        """
        for version in self.lone_ip_versions - schedd.ip_versions:
            test = f"regexp({literal(_ONLY_IP_VERSION[version])}, TARGET.MyAddress) =!= true"
            return ClassAd({"SharesAnIPVersionWithTheSchedd": parse(test)})
        return None


class Projection:
    """The attributes to ask for. None is ever dropped, so that a cycle seldom has to ask twice."""

    def __init__(self, site: PoolSettings, *, forecasts: bool = False) -> None:
        policy = site.policy
        knobs = attrs.astuple(policy, recurse=False, filter=attrs.filters.exclude(_OVER_GROUPS))
        mentions = [
            _mentions(str(knob))
            for knob in (*knobs, *policy.match_expressions.values())
            if isinstance(knob, Expr)
        ]
        in_policy = {name for found in mentions for name in found.theirs | found.others}
        self._slots = in_policy | SLOT_KEYS | (MERGE_KEYS if policy.allow_pslot_preemption else set())
        self._jobs = in_policy | JOB_KEYS | _OF_GANG_MEMBERS
        self._judged = {name for found in mentions for name in found.theirs | (found.others - SLOT_KEYS)}
        if policy.negotiator_trim_shutdown_threshold > 0:
            self._slots |= _OF_SHUTDOWNS
        if policy.use_global_job_prios:
            self._judged |= set(PRIORITY_KEYS)
        self._crosses_slots = policy.negotiator_cross_slot_prios
        if policy.access.lists:
            self._jobs |= set(NAMING_KEYS)
            self._judged |= set(NAMING_KEYS)
        self._insignificant = _PER_JOB.union(map(str.lower, words(site.knobs.remove_significant_attributes)))
        self._whole_slots = any(found.computes_own_names or found.computes_their_names for found in mentions)
        sizing = (
            policy.negotiator_slot_constraint,
            policy.negotiator_slot_poolsize_constraint,
            policy.slot_weight,
        )
        self._claims = set(_OF_CLAIMS).union(*(_mentions(str(knob)).others for knob in sizing if knob))
        self._whole_claims = any(_mentions(str(knob)).computes_own_names for knob in sizing if knob)
        self._forecasts = forecasts or policy.corrections.fill_slots  # fill-slots reserves for wide jobs
        self._lone_ip_versions: set[int] = set()

    @property
    def of_slots(self) -> frozenset[str]:
        """The attributes to read from the slots that a job could get. Empty if whole ads are needed."""
        if self._crosses_slots:
            prefixes = {
                found[1] for found in map(_OF_ANOTHER_SLOT.fullmatch, self._slots | self._judged) if found
            }
            self._slots |= {
                "totalslots",
                *(prefix + name.lower() for prefix in prefixes for name in HOLDER_ATTRIBUTES),
            }
        return frozenset(() if self._whole_slots or len(self._slots) > _MAX_NAMES else self._slots)

    @property
    def of_claims(self) -> frozenset[str]:
        """The attributes to read from the claims that no job can preempt. Empty if whole ads are needed."""
        if self._whole_claims or len(self._claims) > _MAX_NAMES:
            return frozenset()
        return CLAIM_KEYS | self._claims if self._forecasts else frozenset(self._claims)

    @property
    def of_jobs(self) -> JobQuestions:
        read = (self._judged | (JOB_KEYS - _OF_SINGLE_JOBS - _PER_JOB)) - _NOT_IN_IDLE_JOBS
        read = {name for name in read if not _NEVER_OF_JOBS.fullmatch(name)}
        return JobQuestions(
            frozenset(() if len(self._jobs) > _MAX_NAMES else self._jobs),
            sorted(read - self._insignificant),
            frozenset(read & self._insignificant),
            frozenset({*read, *PRIORITY_KEYS, "jobstatus", "owner"}),
            self._forecasts,
            frozenset(self._lone_ip_versions),
        )

    def learn_from_slots(self, slots: Iterable[ClassAd]) -> None:
        for layout, entries in _distinct_entries(slots).items():
            for entry in entries:
                if entry.value is None:
                    found = _mentions(entry.source or str(entry.expr))
                    self._judged |= found.theirs | found.others.difference(layout.index)
                    self._whole_slots |= found.computes_own_names
                elif entry.key == "machineresources":
                    self._learn_resources(words(str(entry.value).lower()))
                elif entry.key == "myaddress":
                    self._learn_address(str(entry.value))
        self._jobs |= self._judged

    def learn_from_jobs(self, jobs: Iterable[ClassAd]) -> None:
        for layout, entries in _distinct_entries(jobs).items():
            self._forecasts |= not _RESERVING.isdisjoint(layout.index)
            for entry in entries:
                if entry.value is None:
                    found = _mentions(entry.source or str(entry.expr))
                    self._slots |= found.theirs | found.others.difference(layout.index)
                    self._whole_slots |= found.computes_their_names
                    if entry.key == "gang":  # a daemon does not follow references out of a nested ad
                        self._jobs |= found.others

    def _learn_resources(self, resources: list[str]) -> None:
        for resource in set(resources) - {"swap"}:
            self._slots |= {resource, f"totalslot{resource}", f"consumption{resource}"}
            self._claims.add(resource)
            self._judged.add(f"request{resource}")
            if "childname" in self._slots:
                self._slots.add(f"child{resource}")

    def _learn_address(self, address: str) -> None:
        for version in _ONLY_IP_VERSION.keys() - self._lone_ip_versions:
            if re.match(_ONLY_IP_VERSION[version], address):
                self._lone_ip_versions.add(version)


def _distinct_entries(ads: Iterable[ClassAd]) -> dict[Layout, set[Entry]]:
    entries: dict[Layout, set[Entry]] = defaultdict(set)
    for ad in ads:
        entries[ad.layout].update(ad.entries)
    return entries


@lru_cache(maxsize=2**14)
def _mentions(text: str) -> _NamesInText:
    """Find the attribute names in an expression's text, without parsing it.

    Most of a pool's expressions are never parsed. Finding a name too many does no harm.
    """
    tokens = _TOKEN.findall(text.lower())
    return _NamesInText(
        frozenset(name for _, scope, name in tokens if scope in ("target", "other")),
        frozenset(name for _, scope, name in tokens if name and scope in ("", "my")) - _KEYWORDS,
        any(computed in ("eval", "my") for computed, _, _ in tokens),
        any(computed in ("eval", "target") for computed, _, _ in tokens),
    )
