"""Check that a job's user may use the VO, accounting group and priority class that the job names.

Several attributes can name each of these, and a policy may read any of them, so all are checked.
"""

import re
from collections.abc import Hashable, Iterator

from classads.ad import ClassAd
from classads.functions.registry import lookup
from classads.nodes import Call, Expr, ListExpr, Record, Reference, RootReference, Select, walk
from negotiator.model.jobs import submitter_of, user_of, vo_of
from policies.access import AccessLists, Right

_OF_GROUPS = ("AcctGroup", "AccountingGroup")
_OF_VOS = ("VO", "x509UserProxyVOName")
_FQAN = "x509UserProxyFirstFQAN"
_NAMED_BY = {
    Right.VO: (*_OF_VOS, _FQAN, *_OF_GROUPS),
    Right.GROUP: _OF_GROUPS,
    Right.PRIORITY_CLASS: ("PriorityClassName",),
}
NAMING_KEYS = (
    *("owner", "user", "acctgroupuser"),
    *dict.fromkeys(name.lower() for names in _NAMED_BY.values() for name in names),
)

_WORD = re.compile(r"[^\s,]+")
_PART = re.compile(r"[^\s,./@]+")


class AccessCheck:
    """Checks jobs against the access lists, and caches the result for jobs with equal attributes."""

    def __init__(self, access: AccessLists, domain: str) -> None:
        self._access, self._domain = access, domain
        self._verdicts: dict[Hashable, str | None] = {}

    def objection(self, job: ClassAd) -> str | None:
        """Why the access lists refuse the job, or None if they allow it."""
        if not self._access.lists:
            return None
        signature = naming_of(job)
        if signature not in self._verdicts:
            self._verdicts[signature] = next(self._objections(job), None)
        return self._verdicts[signature]

    def _objections(self, job: ClassAd) -> Iterator[str]:
        access, user = self._access, user_of(job, self._domain)
        for right in access.lists:
            for attribute in _NAMED_BY[right]:
                if not is_settled(job, attribute):
                    yield f"{attribute} must be a plain string, since not everyone may use each {right.value}"
            for name in _names(job, right):
                if not access.allows(user, right, name):
                    knob = access.knob_for(right, name)
                    yield f"{user} may not use the {right.value} {name[:80]}: see {knob} in the policy"


def naming_of(job: ClassAd) -> Hashable:
    """A key that is equal for jobs that agree on every attribute that the access check reads."""
    return job.signature((*NAMING_KEYS, "my"))


def is_settled(job: ClassAd, attribute: str) -> bool:
    """Whether an attribute's value depends on neither slot nor time, like `strcat("physics.", Owner)`."""
    expr = job.expr(attribute)
    if expr is None:
        return True
    fixed = {key for key in NAMING_KEYS if (entry := job.entry(key)) and entry.value is not None}

    def is_own(node: Expr) -> bool:
        if isinstance(node, Select) and isinstance(node.base, Reference):
            return node.base.key == "my" and "my" not in job and node.key in fixed
        return isinstance(node, Reference) and node.key in fixed

    is_constant = is_own(expr) or not any(map(_may_vary, walk(expr, skip=is_own)))
    return is_constant and not isinstance(job[attribute], list)


def _may_vary(node: Expr) -> bool:
    if isinstance(node, Call):
        return node.key != "ifthenelse" and not ((function := lookup(node.key)) and function.pure)
    return isinstance(node, Reference | RootReference | Select | Record | ListExpr)


def _names(job: ClassAd, right: Right) -> list[str]:
    """The names that the job uses for this right: each whole string, and the words that `split` would find
    in it.
    """
    if right is Right.PRIORITY_CLASS:
        return _with_words(job.string("PriorityClassName", ""))
    if right is Right.GROUP:
        return _groups(job)
    paths = (*_groups(job), job.string(_FQAN, "").lstrip("/"))
    tops = [top for path in paths for top in (*_PART.findall(path)[:1], path.partition("/")[0])]
    return [vo_of(job), *tops, *(word for name in _OF_VOS for word in _with_words(job.string(name, "")))]


def _groups(job: ClassAd) -> list[str]:
    """The groups that the job names. Everything before the last dot of a submitter's name is a group."""
    account = submitter_of(job, "").rsplit("@", 1)[0]
    charged = account.rpartition(".")[0] or (account if job.string("AccountingGroup") else "")
    written = [path for path in (job.string("AcctGroup"), charged) if path]
    return [*written, *(".".join(_PART.findall(path)) for path in written)]


def _with_words(text: str) -> list[str]:
    return [text, *_WORD.findall(text)]
