"""What a member's death means for its gang, as the member's attributes say."""

from enum import StrEnum

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import is_parallel

ON_FAILURE, ENDS_GANG, MAX_RESTARTS = "OnMemberFailure", "EndsGang", "MaxRestarts"
DEFAULT_MAX_RESTARTS = 3


class OnFailure(StrEnum):
    REPLACE = "replace"  # the member alone runs again
    RESTART = "restart"  # all members run again
    FAIL = "fail"
    IGNORE = "ignore"  # the member counts as finished


def on_failure(member: ClassAd) -> OnFailure:
    stated = member.string(ON_FAILURE, "").lower()
    if stated in list(OnFailure):
        return OnFailure(stated)
    return OnFailure.IGNORE if is_parallel(member) else OnFailure.REPLACE


def ends_gang(member: ClassAd) -> bool:
    """Whether the gang is over when this member is. A parallel job is over when its node 0 is."""
    is_first_node = is_parallel(member) and member.integer("Node") == 0 and ON_FAILURE not in member
    waits_for_all = member.string("ParallelShutdownPolicy", "").upper() == "WAIT_FOR_ALL"
    return member.flag(ENDS_GANG, is_first_node and not waits_for_all)


def check_failure_rule(member: ClassAd) -> None:
    if ON_FAILURE in member and member.string(ON_FAILURE, "").lower() not in list(OnFailure):
        choices = ", ".join(f'"{choice}"' for choice in OnFailure)
        raise InputError(
            f"{ON_FAILURE} cannot be {str(member.text(ON_FAILURE))[:40]}", fix=f"use one of: {choices}"
        )
