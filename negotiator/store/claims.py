"""Stores the claim state machine's records, which that machine encodes and versions itself."""

from collections.abc import Mapping

from negotiator.store.database import Database


def load_claims(database: Database) -> dict[str, str]:
    return dict(database.read("SELECT slot, body FROM claims"))


def save_claims(database: Database, changes: Mapping[str, str | None]) -> None:
    database.put("claims", [(slot, body) for slot, body in changes.items() if body is not None])
    for slot, body in changes.items():
        if body is None:
            database.write("DELETE FROM claims WHERE slot = ?", slot)
