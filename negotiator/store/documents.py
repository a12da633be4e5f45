"""Stores attrs values as named JSON documents. A field that an older release did not store takes its
default.
"""

from json import JSONEncoder
from typing import TypeVar

from cattrs.preconf.json import make_converter

from negotiator.store.database import Database
from negotiator.store.opening import decoding

T = TypeVar("T")

_converter = make_converter(omit_if_default=True)
_encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode


def to_json(value: object) -> str:
    return _encode(_converter.unstructure(value))


def from_json(text: str, kind: type[T]) -> T:
    return _converter.loads(text, kind)


def load_document(database: Database, name: str, default: T) -> T:
    rows = list(database.read("SELECT body FROM documents WHERE name = ?", name))
    with decoding(database.path):
        return from_json(rows[0][0], type(default)) if rows else default


def load_documents(database: Database, prefix: str, kind: type[T]) -> dict[str, T]:
    """The documents whose names begin with `prefix`, in the order of their names."""
    query = "SELECT name, body FROM documents WHERE substr(name, 1, ?) = ? ORDER BY name"
    with decoding(database.path):
        return {name: from_json(body, kind) for name, body in database.read(query, len(prefix), prefix)}


def save_document(database: Database, name: str, value: object) -> None:
    database.put("documents", [(name, to_json(value))])


def delete_document(database: Database, name: str) -> None:
    database.write("DELETE FROM documents WHERE name = ?", name)
