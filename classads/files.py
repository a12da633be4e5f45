"""Reads users' text files: gzipped or not, in UTF-8, UTF-16 or UTF-32, with any line ends."""

import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterator
from typing import TypeAlias, cast

from classads.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

MAX_TEXT_BYTES = 2**28
_CHUNK_SIZE = 2**18
_GZIP_MAGIC = b"\x1f\x8b"
# Ads shrink to about a fiftieth. Only a file of one repeated character comes near a thousandth.
_MAX_EXPANSION = 500
_FREE_EXPANSION_BYTES = 2**26


def display_name(path: FilePath) -> str:
    """Return the name by which messages refer to a file."""
    return "<stdin>" if path == "-" else os.fspath(path)


def read_text(path: FilePath, limit: int = MAX_TEXT_BYTES) -> str:
    """Return the text of a file, or of standard input for "-", with all line ends made newlines."""
    return "".join(read_chunks(path, limit))


def read_chunks(path: FilePath, limit: int) -> Iterator[str]:
    """Yield what `read_text` returns in pieces, for files too large to hold twice."""
    name = display_name(path)
    try:
        with io.BufferedReader(cast(io.FileIO, sys.stdin.buffer) if path == "-" else io.FileIO(path)) as file:
            yield from _chunks(file, limit)
    except InputError as error:
        error.file = name
        raise
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError("the gzip data is damaged or cut short", file=name, fix="copy it again") from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}", file=name) from None
    except ValueError as error:
        raise InputError(f"cannot read it: {error}", file=name, fix="save it as UTF-8") from None


def _chunks(file: "io.BufferedReader[io.FileIO]", limit: int) -> Iterator[str]:
    data = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
    size = 0
    with io.TextIOWrapper(data, json.detect_encoding(data.peek(4)), "surrogateescape") as text:
        while chunk := text.read(_CHUNK_SIZE):
            size += len(chunk)
            if size > limit:
                raise InputError(f"it holds more than {limit:,} bytes", fix="split it, or leave parts out")
            if file.seekable() and size > _FREE_EXPANSION_BYTES + _MAX_EXPANSION * file.tell():
                raise InputError(f"it expands more than {_MAX_EXPANSION} times", fix="gunzip it first")
            if "\0" in chunk:
                raise InputError("it is not a text file", fix="save it as plain text, gzipped or not")
            yield chunk
