"""Jobs that have left the queue. `JobTable.archive` puts them here."""

from collections.abc import Collection, Iterator

from classads.ad import ClassAd
from negotiator.model.packing import unpack
from negotiator.store.database import Database
from negotiator.store.opening import decoding


def newest_first(database: Database, clusters: Collection[int] = ()) -> Iterator[ClassAd]:
    """All of the history, or that of some clusters."""
    where = f"WHERE cluster IN ({','.join(f'{cluster:d}' for cluster in clusters)})" if clusters else ""
    for (ad,) in database.read(f"SELECT ad FROM history {where} ORDER BY id DESC"):
        with decoding(database.path):
            job = unpack(ad)[0]
        yield job


def prune(database: Database, before: int) -> None:
    database.write("DELETE FROM history WHERE time < ?", before)
