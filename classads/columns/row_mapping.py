"""Copies columns from one table to another that has mostly the same ads in a different order."""

import numpy as np

from classads.columns.bitsets import BitSet, Indices, full, mask_of, pack, unpack
from classads.columns.building import coded, from_truth
from classads.columns.column import Coded, Column, Constant, NumberColumn, Truths


class RowMapping:
    """`sources` gives each row's number in the earlier table, or -1 for a new row, which gets an arbitrary
    value.
    """

    def __init__(self, sources: Indices, earlier_size: int) -> None:
        self._sources, self._earlier_size = sources, earlier_size
        self.new_rows: list[int] = (sources < 0).nonzero()[0].tolist()
        self.new = mask_of(self.new_rows, len(sources))
        self._all_earlier = full(earlier_size)

    def after(self, earlier: "RowMapping") -> "RowMapping":
        """The mapping from the table that `earlier` started from."""
        sources = np.where(self._sources < 0, -1, earlier._sources.take(self._sources))
        return RowMapping(sources, earlier._earlier_size)

    def mask(self, earlier: BitSet) -> BitSet:
        if not earlier or earlier == self._all_earlier:
            return earlier and full(len(self._sources))
        return pack(unpack(earlier, self._earlier_size).take(self._sources))

    def column(self, earlier: Column) -> Column:
        size = len(self._sources)
        if isinstance(earlier, Constant):
            return Constant(size, earlier.constant)
        if isinstance(earlier, Truths):
            return from_truth(size, *map(self.mask, earlier.truth()))
        if isinstance(earlier, NumberColumn):
            return NumberColumn(
                size, earlier.data.take(self._sources), earlier.bound, *map(self.mask, earlier.tags())
            )
        codes, values = coded(earlier)
        return Coded(codes.take(self._sources), values)
