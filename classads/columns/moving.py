"""Carries columns over from one table to the next, whose rows are mostly the same ads in other places."""

from classads.columns.building import coded, from_truth
from classads.columns.column import Coded, Column, Constant, Numbers, Truths
from classads.columns.masks import Indices, Mask, full, mask_of, pack, unpack


class Move:
    """`sources` has each row's place in the earlier table, or -1. What a new row is given means nothing."""

    def __init__(self, sources: Indices, earlier_size: int) -> None:
        self._sources, self._earlier_size = sources, earlier_size
        self.new_rows: list[int] = (sources < 0).nonzero()[0].tolist()
        self.new = mask_of(self.new_rows, len(sources))
        self._masks = {0: 0, full(earlier_size): full(len(sources))}

    def mask(self, earlier: Mask) -> Mask:
        if earlier not in self._masks:
            self._masks[earlier] = pack(unpack(earlier, self._earlier_size)[self._sources])
        return self._masks[earlier]

    def column(self, earlier: Column) -> Column:
        size = len(self._sources)
        if isinstance(earlier, Constant):
            return Constant(size, earlier.constant)
        if isinstance(earlier, Truths):
            return from_truth(size, *map(self.mask, earlier.truth()))
        if isinstance(earlier, Numbers):
            return Numbers(size, earlier.data[self._sources], earlier.bound, *map(self.mask, earlier.tags()))
        codes, values = coded(earlier)
        return Coded(codes[self._sources], values)
