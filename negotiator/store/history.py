"""Jobs that have left the queue. `JobTable.archive` puts them here."""

from collections.abc import Collection, Iterator
from itertools import groupby

from classads.ad import ClassAd
from negotiator.model.packing import unpack
from negotiator.store.database import Database
from negotiator.store.opening import decoding

_MOST_NAMES = 50  # with more, all rows are read
_FIRST_SINCE = "(SELECT min(id) FROM history INDEXED BY history_by_time WHERE time >= {since:d})"


def names_of(job: ClassAd) -> tuple[str, str | None]:
    """The `owner` and `gang` by which a job's row is found."""
    gang = job.string("GangName")
    return _storable(job.string("Owner", "")), gang and _storable(gang)


def newest_first(
    database: Database, clusters: Collection[int] = (), names: Collection[str] = (), since: int | None = None
) -> Iterator[ClassAd]:
    """The jobs of some clusters, users or gangs, or all. It may yield others too, and older ones.

    Each condition has an index, so a query costs by the jobs that it yields.
    """
    conditions, values = [], []
    if clusters:
        conditions.append(f"cluster IN ({','.join(f'{cluster:d}' for cluster in clusters)})")
    for name in map(_storable, names):
        owners = {name, name.rpartition("@")[0] or name}
        conditions += ["gang = ?", *["owner = ?"] * len(owners)]
        values += [name, *owners]
    if names:
        conditions.append("owner IS NULL")  # a row whose ad the migration could not read
    if not conditions or len(names) > _MOST_NAMES:
        conditions, values = ["1"], []
    recent = "" if since is None else f"AND id >= {_FIRST_SINCE.format(since=since)}"
    query = " UNION ALL ".join(f"SELECT id, ad FROM history WHERE {each} {recent}" for each in conditions)
    for (_, ad), _ in groupby(database.read(f"{query} ORDER BY id DESC", *values)):
        with decoding(database.path):
            job = unpack(ad)[0]
        yield job


def prune(database: Database, before: int) -> None:
    database.write("DELETE FROM history WHERE time < ?", before)


def _storable(name: str) -> str:
    return name.encode(errors="replace").decode()
