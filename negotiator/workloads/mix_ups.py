"""Detects a file that was given in place of another kind, such as a policy in place of slots.

Many such files would parse as ads without an error, and give a meaningless answer.
"""

import re
from collections.abc import Sequence

from classads.ad import ClassAd
from classads.errors import InputError
from classads.formats.reading import format_of

_SNIFFED = 200_000
# Lines that a submit file has and a long-form ad has not.
_SUBMIT_LINE = re.compile(
    r"""^[ \t]*+(?: queue(?:[ \t]*$|[ \t]++[^=]) | include[ \t]*: | (?:\+|my\.)\w+[ \t]*=
                  | (?:executable|universe|request_cpus|request_memory)[ \t]*=[ \t]*+[^"] )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_ASSIGNED = re.compile(r"^[ \t]*+(?:(\w[\w.]*+)[ \t]*+=|use[ \t]++\w++[ \t]*+:)", re.MULTILINE)
_KNOB = re.compile(r"[A-Z]+[_.].*|START|RANK|PREEMPT|MAXJOBRETIREMENTTIME|")  # a `use` line has no name
_DAG_NODE = re.compile(
    r"^[ \t]*+(?:JOB|NODE|SPLICE|SUBDAG[ \t]++EXTERNAL)[ \t]++[^\s=]++[ \t]++[^\s=]", re.I | re.M
)
_TOP = r"(?>[ \t]*+(?:(?:#|--)[^\n]*+)?\n)*+"
_LOOKS = (
    (re.compile(r"\s*+```"), "Markdown", "remove the ``` lines"),
    (re.compile(_TOP + r"[ \t]*+\w++(?> ++[\w()]++){3,}+ *+\n"), "a table", "ask for whole ads, with -long"),
    (re.compile(_TOP + r"\w++(?>[,;\t]\w++){3,}+\n"), "a CSV file", "only `simulate` reads traces"),
    (re.compile(r'\s*+\{\s*+"[^"@]++@[^"]*+"\s*+:\s*+\{'), "priorities", "give it as --priorities"),
)

_SLOT_TYPES, _JOB_TYPES = ("machine", "slot", "slottemplate"), ("job", "gang")
_OF_SLOTS = frozenset({"cpus", "memory", "machine", "partitionableslot", "slotid", "state"})
_OF_JOBS = frozenset({"clusterid", "procid", "cmd", "owner", "jobstatus", "requestcpus", "requestmemory"})
_OF_ADS = _OF_JOBS | _OF_SLOTS - {"memory"} | {"mytype", "name", "requirements"}


def is_submit_file(head: str) -> bool:
    return bool(_SUBMIT_LINE.search(head, 0, _SNIFFED))


def refuse_dag(head: str, source: str) -> None:
    """Raise an error for a DAGMan file, whose first statements may be anything but an assignment."""
    node, assignment = (each.search(head, 0, _SNIFFED) for each in (_DAG_NODE, _ASSIGNED))
    if node and format_of(head) == "long" and not (assignment and assignment.start() < node.start()):
        fix = "run it on an HTCondor pool with condor_submit_dag, or submit and `wait` for each step"
        raise InputError("it is a DAG, and DAGMan is not part of this program", file=source, fix=fix)


def expect_ads(head: str, source: str) -> None:
    """Raise an error if the start of the file looks like a submit file, a policy or a table."""
    is_long_form = format_of(head) == "long"
    if is_long_form and is_submit_file(head):
        raise InputError("it looks like a submit file, not ads", file=source, fix="give it as --jobs")
    names = _ASSIGNED.findall(head, 0, _SNIFFED) if is_long_form else []
    if any(map(_KNOB.fullmatch, names)) and _OF_ADS.isdisjoint(map(str.lower, names)):
        raise InputError("it looks like a policy, not ads", file=source, fix="give it as --policy")
    for beginning, kind, fix in _LOOKS:
        if beginning.match(head):
            raise InputError(f"it looks like {kind}, not ads", file=source, fix=fix)


def expect_slots(ads: Sequence[ClassAd], source: str) -> None:
    if ads and all(_is_plainly(ad, _JOB_TYPES, _OF_JOBS, _OF_SLOTS) for ad in ads):
        raise InputError("it holds jobs, not slots", file=source, fix="save slots with `condor_status -long`")


def expect_jobs(ads: Sequence[ClassAd], source: str) -> None:
    if ads and all(_is_plainly(ad, _SLOT_TYPES, _OF_SLOTS, _OF_JOBS) for ad in ads):
        raise InputError("it holds slots, not jobs", file=source, fix="give it as --slots, or to `advertise`")


def _is_plainly(ad: ClassAd, types: Sequence[str], own: frozenset[str], others: frozenset[str]) -> bool:
    """Return whether the ad has one of these `types` or, lacking `MyType`, has `own` attributes and none of
    `others`.
    """
    if my_type := ad.string("MyType"):
        return my_type.lower() in types
    return others.isdisjoint(ad.layout.index) and not own.isdisjoint(ad.layout.index)
