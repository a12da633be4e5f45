"""Which of several sites suits a submission best."""

from classads.ad import ClassAd
from negotiator.advice.admission import Verdict


def standing(verdict: Verdict, site: ClassAd) -> tuple[float, ...]:
    """The least is the best: by verdict, and then by what the site's ad says that a guest can expect."""
    return (
        verdict.gravity,
        site.number("GuestStartDelay", 0),
        -site.number("GuestRunTime", 0),
        site.number("EvictionsPerHour", 0),
        -site.number("GuestFreeCpus", 0),
    )
