"""All that a daemon stores, as one value to hand to its parts."""

from attrs import frozen

from negotiator.store.cycle_archive import CycleArchive
from negotiator.store.database import Database
from negotiator.store.events import EventLog
from negotiator.store.memory import MemoryStore
from negotiator.store.state_writer import StateWriter


@frozen
class Stores:
    database: Database
    state_writer: StateWriter
    memory: MemoryStore
    events: EventLog
    archive: CycleArchive
