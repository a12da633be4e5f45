"""The user who makes a request, and what that user may do."""

import os
import pwd

from attrs import frozen

from classads.ad import ClassAd

OWNER_UID = "OwnerUid"


class Denied(Exception):
    """The caller may not do this, or not at present. The message says why."""


@frozen
class Caller:
    uid: int
    name: str

    @classmethod
    def of(cls, uid: int) -> "Caller":
        try:
            return cls(uid, pwd.getpwuid(uid).pw_name)
        except KeyError:
            return cls(uid, f"uid{uid}")

    @property
    def is_administrator(self) -> bool:
        return self.uid in (0, os.geteuid())

    def controls(self, job: ClassAd) -> bool:
        return self.is_administrator or job.integer(OWNER_UID) == self.uid
