"""`negotiator site`."""

import click

from classads.ad import ClassAd
from classads.values import UNDEFINED
from negotiator.api.client import Client
from negotiator.cli.options.common import (
    allow_commands_option,
    json_option,
    now_option,
    policy_option,
    pool_option,
    state_option,
)
from negotiator.cli.options.listing import emit_ads
from negotiator.cli.options.live_pool import LivePool
from negotiator.cli.options.pool_files import PoolFiles, slots_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json


@command(
    "negotiator site", "negotiator site --policy site.conf --json", "negotiator site --pool cm.example.org"
)
@policy_option
@slots_option
@pool_option
@now_option
@allow_commands_option
@click.option("--long", "-l", is_flag=True, expose_value=False, help="Print the ad. This is the default.")
@json_option
@state_option
def site(
    policy_files: tuple[str, ...],
    slot_files: tuple[str, ...],
    pool: str | None,
    now: int | None,
    allow_commands: bool,
    as_json: bool,
    state: str | None,
) -> None:
    """Publish what a guest can expect of this site.

    That is the sponsors, a guest's guaranteed run time, the start delay, the capacity open to guests and
    the recent eviction rate. With --policy alone it describes the slots that the policy would make here.
    """
    if policy_files or slot_files or pool:
        files = PoolFiles(slot_files, policy_files=policy_files, now=now, allow_commands=allow_commands)
        ad = _described(files, pool)
    else:
        ad = Client(state).site()
    if as_json:
        emit_json({name: None if value is UNDEFINED else value for name, value in ad.items()})
    else:
        emit_ads([ad], "long")


def _described(files: PoolFiles, pool: str | None) -> ClassAd:
    from attrs import evolve

    from negotiator.advice.site import describe_site
    from negotiator.pools.embedded.slots import configure
    from negotiator.pools.startd.ads import empty_slot, open_ad

    policy = files.policy()
    snapshot = files.snapshot(policy).job_by_job()
    if pool and not files.slot_files:
        snapshot = evolve(snapshot, slots=LivePool(pool).slots())
    elif not files.slot_files:
        made = [empty_slot(ad, snapshot.now) for ad in configure(policy).slots]
        snapshot = evolve(snapshot, slots=[open_ad(slot, slot.total) for slot in made])
    return describe_site(pool or policy.uid_domain, snapshot, policy)
