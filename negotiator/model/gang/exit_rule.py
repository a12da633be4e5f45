"""The rule by which a member that has died runs again. It is an `OnExitRemove`, so a schedd can apply it."""

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from classads.parser import parse
from negotiator.model.gang.failure import (
    DEFAULT_MAX_RESTARTS,
    MAX_RESTARTS,
    ON_FAILURE,
    OnFailure,
    on_failure,
)
from negotiator.model.gang.members import gang_of


def exit_rule(member: ClassAd) -> Expr:
    """Return an expression that is true if the member is to leave the queue when it has exited."""
    own = member.expr("OnExitRemove")
    if own is not None and own is not literal(True):
        return own
    if on_failure(member) in (OnFailure.FAIL, OnFailure.IGNORE):
        return literal(True)
    # An exit status is the program's own verdict, unless the gang is written to be kept alive.
    is_kept_alive = (
        ON_FAILURE in member or MAX_RESTARTS in member or gang_of(member).termination_delay is not None
    )
    is_final = "ExitBySignal =!= true" + " && ExitCode =?= 0" * is_kept_alive
    return parse(f"{is_final} || NumJobCompletions > {member.integer(MAX_RESTARTS, DEFAULT_MAX_RESTARTS)}")
