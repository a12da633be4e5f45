"""The maps that `userMap()` reads in a negotiator."""

from __future__ import annotations

import attrs

from classads.errors import InputError
from policies.config import Config
from policies.knob_types import BOOLEAN, NAMES, TEXT, optional
from policies.knobs import Knob
from policies.language.macros import Definition
from policies.map_file import MapFile, text_with_includes

MAP_NAMES = Knob("NEGOTIATOR_CLASSAD_USER_MAP_NAMES", NAMES, "", "The maps that `userMap()` may name.")
MAP_FILE = Knob("CLASSAD_USER_MAPFILE_<name>", optional(TEXT), "", "The file that holds a map.")
MAP_DATA = Knob("CLASSAD_USER_MAPDATA_<name>", optional(TEXT), "", "The lines of a map that has no file.")
BY_PREFIX = Knob(
    "CLASSAD_USER_MAP_PREFIX_<name>", BOOLEAN, "false", "Whether a key fits names that begin with it."
)

USER_MAP_KNOBS: list[Knob[object]] = [MAP_NAMES, MAP_FILE, MAP_DATA, BY_PREFIX]


def with_map_files(config: Config) -> Config:
    """Return the configuration with the text of its map files, so that a saved cycle needs no file."""
    definitions, warnings = dict(config.definitions), list(config.warnings)
    for name in MAP_NAMES.read(config):
        definitions.pop(key := _text_key(name), None)
        if (path := MAP_FILE.read(config, name)) and (knob := config.definition(MAP_FILE.spelled(name))):
            try:
                definitions[key] = Definition(key, text_with_includes(path), knob.location)
            except InputError as error:
                warnings.append(f"{knob.location}: the map {name} is empty: {error.file}: {error.cause}")
    return attrs.evolve(config, definitions=definitions, warnings=tuple(dict.fromkeys(warnings)))


def read_user_maps(config: Config) -> dict[str, MapFile]:
    """Return the maps by lower-cased name."""
    maps = {}
    for name in MAP_NAMES.read(config):
        path, read = MAP_FILE.read(config, name), config.definition(_text_key(name))
        text = (read.text if read else "") if path else MAP_DATA.read(config, name) or ""
        rules = MapFile(literal_keys=True, prefixes=BY_PREFIX.read(config, name))
        maps[name.lower()] = rules.parse(text, path or MAP_DATA.spelled(name))
    return maps


def _text_key(name: str) -> str:
    """No file can define or expand a macro of this name."""
    return f"<map {name.lower()}>"
