"""A faster `attrs.evolve`, for the values of which every cycle and every claim makes many copies.

It suits only classes whose constructor takes each field by position. It ignores a name that is no field,
but mypy reports one, because it takes this function for the real `evolve`.
"""

from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING

import attrs

__all__ = ["evolve"]

if TYPE_CHECKING:
    from attrs import evolve
else:

    def evolve(value, **changes):
        names, values_of = _fields(type(value))
        return type(value)(*map(changes.get, names, values_of(value)))

    @cache
    def _fields(cls):
        names = tuple(attrs.fields_dict(cls))
        return names, attrgetter(*names)
