"""Stores the `Memory` that one cycle hands to the next."""

from collections.abc import Callable, Mapping
from functools import partial

from attrs import evolve

from negotiator.model.memory import Account, Memory
from negotiator.store.database import Database
from negotiator.store.documents import load_document, save_document

Edit = Callable[[Mapping[str, Account]], Mapping[str, Account]]

_NAME = "memory"


class MemoryStore:
    """The current `Memory`, which an administrator may edit while a cycle works on an older copy.

    Such edits are applied again to the memory that the cycle returns, so neither they nor the cycle's
    accounting are lost.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._edits: list[Edit] = []
        self.current = load_document(database, _NAME, Memory())

    def lend(self) -> Memory:
        """Return the memory for a cycle that is starting."""
        self._edits.clear()
        return self.current

    def take_back(self, memory: Memory) -> None:
        """Store the memory that the cycle returned, with the edits made meanwhile."""
        for edit in self._edits:
            memory = evolve(memory, accounts=edit(memory.accounts))
        self._replace(memory)

    def edit_accounts(self, edit: Edit) -> None:
        self._replace(evolve(self.current, accounts=edit(self.current.accounts)))
        self._database.after_commit(partial(self._edits.append, edit))

    def _replace(self, memory: Memory) -> None:
        if memory != self.current:
            self._database.on_rollback(partial(setattr, self, "current", self.current))
            self.current = memory
            save_document(self._database, _NAME, memory)
