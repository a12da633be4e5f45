"""The hourly sums of who got how much of the pool."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from negotiator.model.usage import HOUR, HourlyUsage, Usage, UsageKey, summed
from negotiator.store.database import Database

_ADD = (
    f"INSERT INTO usage (hour, who, {', '.join(Usage._fields)}) VALUES (?, ?{', ?' * len(Usage._fields)})"
    " ON CONFLICT (hour, who) DO UPDATE SET longest_wait = max(longest_wait, excluded.longest_wait), "
    + ", ".join(f"{name} = {name} + excluded.{name}" for name in Usage._fields if name != "longest_wait")
)
_SUMS = ", ".join(f"{'max' if name == 'longest_wait' else 'sum'}({name})" for name in Usage._fields)


def add(database: Database, rows: Iterable[HourlyUsage]) -> None:
    """Add to the sums, in the transaction that is being prepared."""
    hours = defaultdict(list)
    for hour, key, usage in rows:
        hours[hour].append((key, usage))
    for hour, parts in hours.items():
        for key, usage in summed(parts).items():
            database.write(_ADD, hour, json.dumps(key), *usage)


def sums(database: Database, since: int, step: int | None = None) -> Iterator[HourlyUsage]:
    """Yield the sums from the hour `since` on: for each `step` seconds, or without one for all that time."""
    stretch = f"(hour - {since:d}) / {step:d} * {step:d} + {since:d}" if step else f"{since:d}"
    query = f"SELECT {stretch} AS stretch, who, {_SUMS} FROM usage WHERE hour >= ? GROUP BY stretch, who"
    for hour, who, *amounts in database.read(query, since):
        yield HourlyUsage(hour, UsageKey(*json.loads(who)), Usage(*amounts))


def prune(database: Database, before: int) -> None:
    database.write("DELETE FROM usage WHERE hour < ?", before - HOUR)
