"""A faster `attrs.evolve`, for the values of which every cycle and every claim makes many copies.

It suits only classes whose constructor takes each field by position. mypy takes it for the real `evolve`,
and so checks the fields in each call.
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
        if not changes.keys() <= names:
            raise TypeError(f"{type(value).__name__} has no field {min(changes.keys() - names)}")
        return type(value)(*map(changes.get, names, values_of(value)))

    @cache
    def _fields(cls):
        names = attrs.fields_dict(cls).keys()
        return names, attrgetter(*names)
