"""The cycle's memory between cycles and across restarts."""

from collections.abc import Callable, Mapping
from functools import partial

from attrs import evolve

from negotiator.model.memory import Account, Memory
from negotiator.store.database import Database
from negotiator.store.documents import load_document, save_document

Edit = Callable[[Mapping[str, Account]], Mapping[str, Account]]

_NAME = "memory"


class KeptMemory:
    """An administrator may edit accounts while a cycle works on an older copy. Such edits are made again on
    what that cycle returns, so that neither they nor the cycle's accounting are lost."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._edits: list[Edit] = []
        self.current = load_document(database, _NAME, Memory())

    def lend(self) -> Memory:
        self._edits.clear()
        return self.current

    def take_back(self, memory: Memory) -> None:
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
