"""Loads a `Policy` from configuration files and the environment."""

from __future__ import annotations

import contextlib
import os
import random
import re
from collections.abc import Mapping, Sequence

from classads.errors import InputError
from policies import catalog
from policies.config import DETECTED, Config
from policies.host import host_macros
from policies.language.lines import Location
from policies.language.macros import Definition, Macros
from policies.language.reader import ConfigReader
from policies.language.sources import Sources
from policies.local_files import LocalFiles
from policies.policy import Policy
from policies.user_maps import with_map_files

_VARIABLE_PREFIX = "_condor_"

_OTHER_KINDS = {
    "ads": re.compile(
        r"\A(?>\s*+(?:#|//).*+)*+\s*+(?:[{<]|\[\s*+(?:\{|\w++\s*+=))"
        r'|^MyType = "(?:Machine|Job|Gang|Accounting)"$'
        r'|\A(?=(?s:.*?)^(?:Name|Machine) = ")(?s:.*?)^Cpus = \d|^ClusterId = \d',
        re.MULTILINE,
    ),
    "a submit file": re.compile(r"^queue(?: [^=:]*+)?$", re.IGNORECASE | re.MULTILINE),
    "a Kubernetes manifest": re.compile(r"^apiVersion:", re.MULTILINE),
}

_Texts = Sequence[tuple[str, str]]


def load(
    *paths: str | os.PathLike[str], allow_commands: bool = False, environment: Mapping[str, str] | None = None
) -> Policy:
    """Read HTCondor configuration files in order, then the `_CONDOR_` variables of the environment.

    A command that a file names runs only with `allow_commands`. Bad input raises InputError.
    """
    sources = Sources(allow_commands)
    return _policy(_texts(paths, sources), sources, os.environ if environment is None else environment)


def load_on_top(policy: Policy, *paths: str | os.PathLike[str], allow_commands: bool = False) -> Policy:
    """Return a new policy made by reading more files after those of `policy`."""
    sources = Sources(allow_commands)
    texts = _texts(paths, sources)

    def extended(config: Config) -> Config:
        variables = {**os.environ, **config.environment}
        macros = Macros(config.subsystem, dict(config.definitions), config.defaults, variables)
        for name, text in {**catalog.detected(), **host_macros(macros.lookup)}.items():
            macros.definitions.setdefault(name.lower(), Definition(name, text, DETECTED))
        reader = ConfigReader(macros, sources)
        for file, text in texts:
            reader.read_text(text, file)
        warnings = (*config.warnings, *reader.warnings)
        return Config(
            config.subsystem, macros.definitions, macros.defaults, _mentioned(macros), config.seed, warnings
        )

    startd = policy.startd_config
    return Policy.from_configs(
        with_map_files(extended(policy.config)), extended(startd) if isinstance(startd, Config) else startd
    )


def load_text(text: str, *, source: str = "<text>") -> Policy:
    """Load a policy from this text alone, ignoring the environment."""
    return _policy([(source, text)], Sources(), {})


def read_config(
    *paths: str | os.PathLike[str],
    subsystem: str = "TOOL",
    allow_commands: bool = False,
    environment: Mapping[str, str] | None = None,
) -> Config:
    """Read the macros as the given HTCondor subsystem would, without checking any knob's value."""
    sources = Sources(allow_commands)
    variables = os.environ if environment is None else environment
    return _read(_texts(paths, sources), subsystem.upper(), sources, variables)


def _texts(paths: Sequence[str | os.PathLike[str]], sources: Sources) -> _Texts:
    texts = [(os.fspath(path), sources.file(os.fspath(path))) for path in paths]
    for file, text in texts:
        statements = text.partition("@=")[0]  # a value of several lines may hold anything
        if kind := next((kind for kind, mark in _OTHER_KINDS.items() if mark.search(statements)), None):
            raise InputError(
                f"it looks like {kind}, not a policy", file=file, fix="give a configuration file"
            )
    return texts


def _policy(texts: _Texts, sources: Sources, environment: Mapping[str, str]) -> Policy:
    config = with_map_files(_read(texts, "NEGOTIATOR", sources, environment))
    startd_config: Config | InputError
    try:
        startd_config = _read(texts, "STARTD", sources, environment)
    except InputError as error:
        startd_config = error
    return Policy.from_configs(config, startd_config)


def _read(texts: _Texts, subsystem: str, sources: Sources, environment: Mapping[str, str]) -> Config:
    macros = Macros(subsystem, defaults=catalog.defaults(), environment=environment)
    root = os.path.dirname(texts[0][0]) or "." if texts else ""
    context = {"SUBSYSTEM": subsystem, "LOCALNAME": subsystem, "CONFIG_ROOT": root}
    for name, text in {**catalog.detected(), **host_macros(macros.lookup), **context}.items():
        macros.define(name, text, DETECTED)
    reader = ConfigReader(macros, sources)
    local_files = LocalFiles(reader)
    for file, text in texts:
        reader.read_text(text, file)
        local_files.read_new()
    for variable, text in sorted(environment.items()):
        if variable.lower().startswith(_VARIABLE_PREFIX):
            macros.define(variable[len(_VARIABLE_PREFIX) :], text.strip(), Location(f"<variable {variable}>"))
    for name, text in host_macros(
        macros.lookup
    ).items():  # again, because knobs that were just read bear on them
        macros.define(name, text, DETECTED)
    # Use a random seed only if a $RANDOM_ macro needs one, so that equal files give equal stored policies.
    is_random = any("$RANDOM_" in definition.text for definition in macros.definitions.values())
    seed = random.getrandbits(32) if is_random else 0
    return Config(
        subsystem, macros.definitions, macros.defaults, _mentioned(macros), seed, tuple(reader.warnings)
    )


def _mentioned(macros: Macros) -> dict[str, str]:
    """Return only the variables that `$ENV` asks for, because policies are stored and the others may be
    secret.
    """
    for definition in macros.definitions.values():
        if "$ENV(" in definition.text:
            with contextlib.suppress(InputError):
                macros.expand(definition.text, definition.location)
    return {
        name: macros.environment[name] for name in sorted(macros.variables_read) if name in macros.environment
    }
