"""Makes a trace from job ads that state a runtime, or from the output of `condor_history`."""

from collections.abc import Iterable, Sequence

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.ad import is_gang_ad
from negotiator.model.jobs import JobStatus
from negotiator.workloads.numbering import numbered
from negotiator.workloads.traces.rows import Row
from negotiator.workloads.traces.trace import RUNTIME, Trace, left_out

TABLE_COLUMNS = frozenset({"qdate", "remotewallclocktime"})

_NAMES = ("Owner", "AcctGroup", "AccountingGroup", "VO", "x509UserProxyVOName")
_NUMBERS = (
    *("ClusterId", "ProcId", "QDate", "JobPrio", "RequestCpus", "RequestMemory", "RequestDisk"),
    *("RequestGpus", "CommittedTime", "RemoteWallClockTime"),
)
_UNKNOWN = ("", "undefined", "none")


def from_table(rows: Iterable[Row], source: str) -> Trace:
    """Read a table whose column headings are attribute names, as `condor_history -af:h` prints."""

    def job(row: Row) -> ClassAd:
        known = [name for name in (*_NAMES, *_NUMBERS) if row.text(name.lower()).lower() not in _UNKNOWN]
        return ClassAd({name: (row.text if name in _NAMES else row.number)(name.lower()) for name in known})

    return from_ads(numbered(list(map(job, rows)), 1), source)


def from_ads(ads: Sequence[ClassAd], source: str) -> Trace:
    timed = [ad for ad in map(_timed, ads) if ad is not None]
    if ads and not timed:
        raise InputError(
            "none of its ads says how long its job runs",
            file=source,
            fix=f"give each job {RUNTIME} = SECONDS, or use the output of condor_history -long",
        )
    warnings = left_out(source, len(ads) - len(timed), f"with no {RUNTIME} and no past run")
    return Trace(tuple(timed), warnings, file=source)


def _timed(ad: ClassAd) -> ClassAd | None:
    if RUNTIME in ad or is_gang_ad(ad) or "Gang" in ad:  # each role may have a time of its own
        return ad
    began, ended = ad.number("JobCurrentStartDate", 0), ad.number("CompletionDate", 0)
    # What counts is the run that finished the job, not those that were evicted.
    runs = (
        ad.number("CommittedTime", 0),
        ended - began if began else 0,
        ad.number("LastRemoteWallClockTime", 0),
        ad.number("RemoteWallClockTime", 0),
    )
    runtime = next((seconds for seconds in runs if seconds > 0), 0)
    return (
        ad.updated({RUNTIME: runtime}) if runtime or ad.integer("JobStatus") == JobStatus.COMPLETED else None
    )
