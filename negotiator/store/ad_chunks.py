"""Ads in compressed chunks that one saved cycle hands on to the next, so that only new ads are encoded.

A chunk is two lines of `ad_blocks`, as one gzip member. A file lists which of each chunk's ads have gone.
"""

import gzip
from collections.abc import Iterable, Iterator, Sequence

from attrs import define, field

from classads.ad import ClassAd
from negotiator.model.changes import ListChanges
from negotiator.store import ad_blocks

_CHUNK_SIZE = 2000
_MOST_SMALL_CHUNKS = 24


def compressed(lines: Iterable[str]) -> bytes:
    """A gzip member. Members that are written one after another read as one file."""
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), compresslevel=1, mtime=0)


@define(eq=False)
class Chunk:
    data: bytes
    ads: dict[int, ClassAd]  # those still present, by their place in the chunk
    gone: list[int] = field(factory=list)


class AdChunks:
    """The chunks for one list of ads, such as the slots."""

    def __init__(self) -> None:
        self.chunks: list[Chunk] = []
        self._changes = ListChanges[ClassAd]()
        self._places: dict[int, tuple[Chunk, int]] = {}  # by the `id` of an ad

    def update(self, ads: Sequence[ClassAd]) -> None:
        gone, new = self._changes.update(ads)
        for chunk, place in map(self._places.pop, map(id, gone)):
            del chunk.ads[place]
            chunk.gone.append(place)
        small = [chunk for chunk in self.chunks if len(chunk.ads) < _CHUNK_SIZE // 4]
        stale = {chunk for chunk in self.chunks if len(chunk.gone) > len(chunk.ads)}
        stale.update(small if len(small) > _MOST_SMALL_CHUNKS else ())
        new += (ad for chunk in self.chunks if chunk in stale for ad in chunk.ads.values())
        self.chunks = [chunk for chunk in self.chunks if chunk not in stale]
        new = ad_blocks.in_stored_order(new)
        for start in range(0, len(new), _CHUNK_SIZE):
            self._add(new[start : start + _CHUNK_SIZE])

    def positions(self, ads: Iterable[ClassAd]) -> list[tuple[int, int]]:
        """The number of each ad's chunk, and its place there."""
        numbers = {chunk: number for number, chunk in enumerate(self.chunks)}
        return [(numbers[chunk], place) for chunk, place in map(self._places.__getitem__, map(id, ads))]

    def _add(self, ads: list[ClassAd]) -> None:
        chunk = Chunk(compressed(ad_blocks.to_lines(ads)), dict(enumerate(ads)))
        self.chunks.append(chunk)
        self._places.update((id(ad), (chunk, place)) for place, ad in enumerate(ads))


def read_chunks(lines: Iterator[str], gone: Sequence[Sequence[int]]) -> list[dict[int, ClassAd]]:
    """Read one chunk for each list in `gone`, and return its other ads by their places."""
    chunks = [dict(enumerate(ad_blocks.from_lines(next(lines), next(lines)))) for _ in gone]
    for ads, places in zip(chunks, gone, strict=True):
        for place in places:
            del ads[place]
    return chunks
