"""Tells a sponsor's jobs from its guests'."""

from collections.abc import Callable, Collection, Sequence

from classads.ad import ClassAd
from classads.columns.table import Table
from negotiator.model.jobs import vo_of

SponsorTest = Callable[[ClassAd], bool]


def ranked_by(slots: Sequence[ClassAd]) -> SponsorTest:
    """A job is the sponsor's if some slot's `Rank` puts it above 0."""
    table = Table(slots, now=0)
    return lambda job: bool((table.attribute("Rank", job).numbers(0.0) > 0).any())


def of_vos(vos: Collection[str]) -> SponsorTest:
    """A job is the sponsor's if it belongs to one of these VOs, in any letter case."""
    names = {vo.lower() for vo in vos}
    return lambda job: vo_of(job).lower() in names
