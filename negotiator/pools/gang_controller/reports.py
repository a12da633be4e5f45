"""Values that a running job reports about itself. They stay in the job's ad until it returns to the queue."""

import math
import re

from classads.ad import ClassAd, from_record
from classads.errors import InputError
from classads.nodes import Literal, Record, literal
from classads.values import UNDEFINED
from negotiator.pools.schedd.submission import is_the_queues

MAX_REPORTED = 64

_BEFORE = "BeforeReports"  # holds the value that each reported attribute had before its first report
_NAME = re.compile(r"[a-z_][a-z0-9_]{0,63}")
# The attributes that place, rank, limit or end a job. A job may not report these.
_STEERING = re.compile(
    r"(request|require|gang|job|periodic|onexit|allowed|numa|acct|accounting|concurrency|priority|submitt"
    r"|remote|assigned|cumulative|niceuser|x509|want).*"
    r"|(cluster|proc)id|globaljobid|qdate|enteredcurrentstatus|totalsubmitprocs|owner(uid)?|user|vo|my|target"
    r"|timerremove|killsig|max(jobretirementtime|restarts|retries)|scheduletimeout|terminationdelay"
    r"|scalewindow|onmemberfailure|endsgang|master(port|role)|readinessprobe"
    r"|cmd|iwd|in|out|err|args|arguments|env|environment"
)


def with_report(job: ClassAd, report: ClassAd) -> ClassAd:
    """Add a report to a job's ad. Raises InputError if a value is not a number or a boolean, or if the job
    may not set one of the attributes.
    """
    before = _before(job)
    for entry in report.entries:
        _check(job, report, entry.name)
        if entry.key not in before:
            before = before.updated({entry.name: job.expr(entry.key) or literal(UNDEFINED)})
    if len(before) > MAX_REPORTED:
        raise InputError(f"a job may report at most {MAX_REPORTED} attributes")
    return job.updated({name: report[name] for name in report} | {_BEFORE: before})


def without_reports(job: ClassAd) -> ClassAd:
    if _BEFORE not in job:
        return job
    before = _before(job)
    restored = [entry for entry in before.entries if entry.expr is not Literal(UNDEFINED)]
    return job.without(_BEFORE, *before).with_entries(restored)


def reports_of(job: ClassAd) -> dict[str, float]:
    """Return a job's reported values by lower-cased name, as floats so that division does not round them."""
    return {name.lower(): float(job.number(name, 0)) for name in _before(job)}


def _before(job: ClassAd) -> ClassAd:
    record = job.expr(_BEFORE)
    return from_record(record) if isinstance(record, Record) else ClassAd()


def _check(job: ClassAd, report: ClassAd, name: str) -> None:
    key, value = name.lower(), report[name]
    if not _NAME.fullmatch(key):
        raise InputError(f"{name[:80]!r} cannot be reported", fix="use up to 64 letters, digits and _")
    if is_the_queues(key) or _STEERING.fullmatch(key) or isinstance(job.get(key), str | list | ClassAd):
        raise InputError(
            f"{name} is not the job's to report", fix=f"use a name of your own, such as My{name}"
        )
    if not isinstance(value, int | float) or not abs(value) < math.ldexp(1, 63):
        raise InputError(f"{name} must be a number, true or false, not {str(report.text(name))[:40]}")
