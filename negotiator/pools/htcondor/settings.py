"""What the site's configuration says about reaching the pool, and about being reached."""

import os
import pwd
from contextlib import suppress
from pathlib import Path

from classads.errors import InputError
from classads.nodes import Expr
from classads.parser import parse_old
from negotiator.pools.htcondor.cedar.access import Authorization, Level
from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.client import Connector
from negotiator.pools.htcondor.cedar.handshake import Credentials, methods_in, words
from negotiator.pools.htcondor.cedar.server import SecurityPolicy
from negotiator.pools.htcondor.cedar.tokens import Keyring
from policies.policy import Policy
from policies.real_pool import PoolKnobs

_MATCH_EXPR = "NegotiatorMatchExpr"


def for_real_pool(policy: Policy) -> Policy:
    """A pool that changes its negotiator keeps its decisions, unless corrections are asked for."""
    return policy if policy.is_set("NEGOTIATOR_CORRECTIONS") else policy.stock()


class PoolSettings:
    """Raises `InputError` if a setting cannot be used."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.knobs = PoolKnobs.read(policy.config)
        self.limits = ChannelLimits(self.knobs.negotiator_timeout, self.knobs.negotiator_max_time_per_schedd)
        self.connector = Connector(self._credentials("CLIENT"))
        self.match_expressions = dict(map(self._match_expression, words(self.knobs.negotiator_match_exprs)))

    def rules(self) -> SecurityPolicy:
        """For our command port."""
        allow, deny = (
            {level: self._list(f"{kind}_{level}") for level in Level} for kind in ("ALLOW", "DENY")
        )
        return SecurityPolicy(
            self._credentials("ADMINISTRATOR"),
            Authorization(allow, deny),
            self.policy.uid_domain,
            self._condor_uids(),
            anonymous_reads=self._security("READ", "AUTHENTICATION").upper() != "REQUIRED",
        )

    def _credentials(self, context: str) -> Credentials:
        named = self._security(context, "AUTHENTICATION_METHODS") or "FS, IDTOKENS"
        if not (methods := methods_in(named)):
            raise InputError(
                f"the configuration allows only the authentication methods {named}, which are not supported",
                fix=f"add FS or IDTOKENS to SEC_{context}_AUTHENTICATION_METHODS",
            )
        knobs = self.knobs
        tokens = (knobs.sec_token_directory, knobs.sec_token_system_directory)
        keyring = Keyring(
            next(iter(words(knobs.trust_domain)), ""),
            tuple(Path(os.path.expanduser(directory)) for directory in tokens),
            Path(knobs.sec_password_directory),
            Path(knobs.sec_token_pool_signing_key_file) if knobs.sec_token_pool_signing_key_file else None,
            knobs.sec_token_revocation_expr,
        )
        return Credentials(methods, keyring, Path(knobs.fs_local_dir))

    def _security(self, context: str, feature: str) -> str:
        lookup = self.policy.lookup
        return lookup(f"SEC_{context}_{feature}") or lookup(f"SEC_DEFAULT_{feature}") or ""

    def _list(self, name: str) -> tuple[str, ...]:
        return tuple(words(self.policy.lookup(f"{name}_NEGOTIATOR") or self.policy.lookup(name)))

    def _condor_uids(self) -> frozenset[int]:
        """Root, and the account of HTCondor's daemons: the one that is named so, or that owns their spool."""
        uids = {0}
        with suppress(KeyError):
            uids.add(pwd.getpwnam("condor").pw_uid)
        with suppress(OSError):
            uids.add(os.stat(self.policy.lookup("SPOOL") or "").st_uid)
        return frozenset(uids)

    def _match_expression(self, macro: str) -> tuple[str, Expr]:
        try:
            expression = parse_old(self.policy.lookup(macro) or "undefined")
        except InputError as error:
            error.cause = f"{macro}, named by NEGOTIATOR_MATCH_EXPRS: {error.cause}"
            raise
        return _MATCH_EXPR + macro.removeprefix(_MATCH_EXPR), expression
