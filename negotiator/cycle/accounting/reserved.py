"""A reservation in force, in the form that a cycle tests jobs against."""

import numpy as np
from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask, Numbers, Rows
from negotiator.model.gang.state import Reservation


@frozen(eq=False)
class ActiveReservation:
    """A reservation as arrays over the slots.

    `rows` marks the reserved slots and their dynamic slots. `rank` is each slot's `Rank` for the holder's
    `job`, and `kept` has the reserved amount of each resource. `backfilled` marks the claims that
    began on the reserved slots after the reservation was made.
    """

    reservation: Reservation
    job: ClassAd
    rows: Mask
    rank: Numbers
    kept: dict[str, Numbers]
    backfilled: Mask
    displaces: dict[Submitter, bool] = field(factory=dict)  # whose jobs it could preempt by priority
    places: Rows = field(init=False)  # the numbers of the `rows`

    @places.default
    def _places(self) -> Rows:
        return np.flatnonzero(self.rows)
