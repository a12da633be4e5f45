"""Users' text files, however they were saved: gzipped or not, UTF-8, UTF-16 or UTF-32, with any line ends."""

import codecs
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from typing import BinaryIO, TypeAlias

from classads.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

MAX_TEXT_BYTES = 2**28
_CHUNK_BYTES = 2**18
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
# Ads shrink to about a fiftieth. Only a file of one repeated character comes near a thousandth.
_MAX_EXPANSION = 500
_FREE_EXPANSION_BYTES = 2**26
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def display_name(path: FilePath) -> str:
    """What messages call a file."""
    return "<stdin>" if path == "-" else os.fspath(path)


def read_text(path: FilePath, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a file, or of standard input for "-", with lines that end in a newline alone."""
    return "".join(read_chunks(path, limit))


def read_chunks(path: FilePath, limit: int) -> Iterator[str]:
    """`read_text` in pieces, for files too large to hold twice."""
    name = display_name(path)
    try:
        with _opened(path) as file:
            yield from _decoded(_limited(_unzipped(file), limit))
    except InputError as error:
        error.file = name
        raise
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}", file=name) from None
    except (zlib.error, EOFError):
        raise InputError("the gzip data is damaged or cut short", file=name, fix="copy it again") from None
    except ValueError as error:
        raise InputError(f"cannot read it: {error}", file=name, fix="save it as UTF-8") from None


def _opened(path: FilePath) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")


def _unzipped(file: BinaryIO) -> Iterator[bytes]:
    head = file.read(_CHUNK_BYTES)
    chunks = chain([head], iter(partial(file.read, _CHUNK_BYTES), b"") if head else ())
    return _inflated(chunks) if head.startswith(_GZIP_MAGIC) else chunks


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(_GZIP_WINDOW)
    allowance = _FREE_EXPANSION_BYTES
    for packed in chunks:
        while packed:
            if member.eof:
                member = zlib.decompressobj(_GZIP_WINDOW)
            data = member.decompress(packed, _CHUNK_BYTES)
            rest = member.unused_data.lstrip(b"\0") if member.eof else member.unconsumed_tail
            allowance += (len(packed) - len(rest)) * _MAX_EXPANSION - len(data)
            if allowance < 0:
                raise InputError(f"it expands more than {_MAX_EXPANSION} times", fix="gunzip it first")
            packed = rest
            yield data
    yield member.flush()
    if not member.eof:
        raise EOFError


def _limited(chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in filter(None, chunks):
        size += len(chunk)
        if size > limit:
            raise InputError(f"it holds more than {limit:,} bytes", fix="split it, or leave parts out")
        yield chunk


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    head = next(chunks, b"")
    characters = codecs.getincrementaldecoder(_encoding(head))("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    for chunk in chain([head], chunks):
        text = decoder.decode(chunk)
        if "\0" in text:
            raise InputError("it is not a text file", fix="save it as plain text, gzipped or not")
        yield text
    yield decoder.decode(b"", final=True)


def _encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    if zeros == [True, False, True, False]:
        return "utf-16-be"
    return "utf-8-sig"
