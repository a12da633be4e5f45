"""CLAIMTOBE and ANONYMOUS, in which the client proves nothing."""

from negotiator.pools.htcondor.cedar.access import UNAUTHENTICATED, Peer
from negotiator.pools.htcondor.cedar.errors import MethodFailed
from negotiator.pools.htcondor.cedar.handshake import Handshake, Method, canonical_user

_OK = 1
_ANONYMOUS_USER = "CONDOR_ANONYMOUS_USER"


def prove_claim(handshake: Handshake) -> str:
    channel, credentials = handshake.channel, handshake.credentials
    channel.send(
        channel.message().integer(_OK).string(f"{credentials.claimed_user}@{credentials.uid_domain}")
    )
    return prove_anonymous(handshake)


def prove_anonymous(handshake: Handshake) -> str:
    if handshake.channel.receive().integer() != _OK:
        raise MethodFailed("it would not take our word for who we are")
    return UNAUTHENTICATED


def verify_claim(handshake: Handshake) -> Peer:
    channel, credentials = handshake.channel, handshake.credentials
    claim = channel.receive()
    if claim.integer() != _OK:
        raise MethodFailed("it does not know who it is")
    user = claim.string().removesuffix("@")
    user = user if "@" in user else f"{user}@{credentials.uid_domain}"
    channel.send(channel.message().integer(_OK))
    return Peer(credentials.mapped(Method.CLAIMTOBE, user) or canonical_user(user))


def verify_anonymous(handshake: Handshake) -> Peer:
    handshake.channel.send(handshake.channel.message().integer(_OK))
    return Peer(handshake.credentials.mapped(Method.ANONYMOUS, _ANONYMOUS_USER) or _ANONYMOUS_USER)
