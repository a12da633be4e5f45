"""Stores a `Policy` as JSON that can be loaded without the original files, commands or environment."""

from __future__ import annotations

import json
from typing import Any

import attrs

from classads.errors import InputError
from policies import catalog
from policies.config import Config
from policies.language.lines import Location
from policies.language.macros import Definition
from policies.policy import Policy
from policies.startd import common_rules
from policies.tracing import part_read

VERSION = 1


def essence(policy: Policy) -> Policy:
    """Return the policy with only the macros that a cycle or a slot's rules read. The others may hold
    secrets.
    """
    startd = policy.startd_config
    if isinstance(startd, Config):
        startd = part_read(startd, lambda config: common_rules(attrs.evolve(policy, startd_config=config)))
    config = part_read(policy.config, lambda config: Policy.from_configs(config, startd))
    return attrs.evolve(policy, config=config, startd_config=startd)


def dumps(policy: Policy) -> str:
    startd = policy.startd_config
    return json.dumps(
        {
            "version": VERSION,
            "negotiator": _plain(policy.config),
            "startd": _plain(startd) if isinstance(startd, Config) else str(startd),
        }
    )


def loads(text: str) -> Policy:
    try:
        stored = json.loads(text)
        if stored["version"] != VERSION:
            raise InputError(
                f"the stored policy has version {stored['version']}, and this release reads {VERSION}",
                fix="use the release that stored it",
            )
        startd = stored["startd"]
        return Policy.from_configs(
            _config("NEGOTIATOR", stored["negotiator"]),
            InputError(startd) if isinstance(startd, str) else _config("STARTD", startd),
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"the stored policy is damaged: {error!r}", fix="load the policy's files") from None


def _plain(config: Config) -> dict[str, object]:
    return {
        "definitions": [attrs.astuple(definition) for definition in config.definitions.values()],
        "environment": config.environment,
        "seed": config.seed,
        "warnings": config.warnings,
    }


def _config(subsystem: str, stored: dict[str, Any]) -> Config:
    definitions = {
        name.lower(): Definition(name, text, Location(*place)) for name, text, place in stored["definitions"]
    }
    return Config(
        subsystem,
        definitions,
        catalog.defaults(),
        stored["environment"],
        stored["seed"],
        tuple(stored["warnings"]),
    )
