"""The attributes that condor_submit gives a job that does not set them."""

from __future__ import annotations

import functools

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.gang.ad import is_gang_ad
from negotiator.model.gang.members import gang_key, gang_of, role_of
from negotiator.model.jobs import DEFAULT_REQUIREMENTS, JobStatus, Universe

# For slots: the Requirements that condor_submit writes compare this, and fail if it is absent.
CONDOR_VERSION = "$CondorVersion: 25.14.1 2026-10-16 $"


@functools.cache
def submit_defaults() -> ClassAd:
    return ClassAd(
        {
            "MyType": "Job",
            "JobUniverse": Universe.VANILLA,
            "JobStatus": int(JobStatus.IDLE),
            "JobPrio": 0,
            "Requirements": True,
            "Rank": 0.0,
            "RequestCpus": 1,
            "RequestMemory": 128,
            "RequestDisk": parse("MAX({1024, (TransferInputSizeMB + 1) * 1.25}) * 1024"),
            "TransferInputSizeMB": 0,
        }
    )


def with_submit_defaults(ad: ClassAd) -> ClassAd:
    """Return the job or gang ad with a default for each attribute that neither it nor its gang role sets."""
    missing = [entry for entry in submit_defaults().entries if ad.entry(entry.key) is None]
    if missing and ad.entry("gang") is not None and gang_key(ad):
        inherited = role_of(ad, gang_of(ad)).attributes
        missing = [entry for entry in missing if inherited.entry(entry.key) is None]
    filled = ad.with_entries(missing) if missing else ad
    if "Requirements" in ad or is_gang_ad(ad) or gang_key(ad):  # members must fit whatever they require
        return filled
    return filled.updated({"Requirements": parse(DEFAULT_REQUIREMENTS)})
