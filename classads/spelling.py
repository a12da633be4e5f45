"""Finds the name that a user probably meant. Every "did you mean" in the project comes from here."""

from collections.abc import Iterable

_SHORT = 6
_LONGEST = 200  # only this much of a name is compared


def nearest(
    name: str, candidates: Iterable[str], slips: int | None = None, *, loosely: bool = False
) -> str | None:
    """Return the candidate that `name` is a misspelling of, or None. Of equally near ones, return the first.

    A slip is a wrong, missing, extra or swapped letter; case and underscores do not count. By default only a
    few slips are allowed, because `name` may be right as it is. Use `loosely` if it is known to be wrong.
    """
    from rapidfuzz.distance import OSA  # imported here to keep it out of every command's start

    bare = _bare(name)
    if slips is None and loosely:
        slips = len(bare) // 3 + 1
    elif slips is None:
        slips = sum(len(bare) >= least for least in (4, 10, 20))
        if len(bare) < _SHORT:  # Rack is no slip for Rank, but Rnak is
            candidates = (
                it for it in candidates if len(_bare(it)) != len(bare) or set(_bare(it)) == set(bare)
            )
    distances = {other: OSA.distance(bare, _bare(other), score_cutoff=slips) for other in candidates}
    best = min(distances, key=distances.__getitem__, default=None)
    return best if best is not None and distances[best] <= slips else None


def closest(name: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate most like `name`, however unlike it is. None if there are no candidates."""
    return nearest(name, candidates, slips=_LONGEST)


def _bare(name: str) -> str:
    return name[:_LONGEST].lower().replace("_", "")
