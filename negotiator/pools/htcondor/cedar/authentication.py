"""Choosing an authentication method. The client offers those it has left, and the server picks one."""

from collections.abc import Callable, Sequence

from negotiator.pools.htcondor.cedar.access import Peer
from negotiator.pools.htcondor.cedar.errors import MethodFailed, printable
from negotiator.pools.htcondor.cedar.handshake import Credentials, Handshake, Method
from negotiator.pools.htcondor.cedar.methods import filesystem, shared_secret, tls, unproven
from negotiator.pools.htcondor.cedar.network import is_local

_SIDES: dict[Method, tuple[Callable[[Handshake], str], Callable[[Handshake], Peer]]] = {
    Method.FS: (filesystem.prove, filesystem.verify),
    Method.TOKEN: (shared_secret.prove_token, shared_secret.verify_token),
    Method.PASSWORD: (shared_secret.prove_password, shared_secret.verify_password),
    Method.SSL: (tls.prove, tls.verify),
    Method.CLAIMTOBE: (unproven.prove_claim, unproven.verify_claim),
    Method.ANONYMOUS: (unproven.prove_anonymous, unproven.verify_anonymous),
}


def prove(handshake: Handshake, methods: Sequence[Method]) -> str:
    """The client's side. Returns the server's name, or raises `MethodFailed` with each method's reason."""
    channel = handshake.channel
    failures = {method: _obstacle(method, handshake) for method in methods}
    while True:
        untried = [method for method in methods if not failures[method]]
        channel.send(channel.message().integer(sum(untried)))
        chosen = channel.receive().integer()
        if chosen not in untried:
            reasons = "; ".join(filter(None, failures.values()))
            raise MethodFailed(printable(reasons, 1000) or "we are set to use none of them, or lack them")
        try:
            server = _SIDES[Method(chosen)][0](handshake)
        except MethodFailed as failure:
            failures[Method(chosen)] = str(failure)
            continue
        channel.receive()  # an empty key exchange, superseded by ECDH
        return server


def verify(handshake: Handshake, methods: Sequence[Method]) -> Peer:
    """The server's side. Raises `MethodFailed` with each method's reason."""
    channel, failures = handshake.channel, dict[Method, str]()
    while True:
        offered = channel.receive().integer()
        method = next((each for each in methods if each.value & offered and each not in failures), None)
        channel.send(channel.message().integer(method or 0))
        if method is None:
            raise MethodFailed(printable("; ".join(failures.values()), 1000) or "it tried no method of ours")
        try:
            peer = _SIDES[method][1](handshake)
        except MethodFailed as failure:
            failures[method] = str(failure)
            continue
        channel.send(channel.message().integer(0))  # an empty key exchange, superseded by ECDH
        return peer


def can_verify(method: Method, credentials: Credentials) -> bool:
    """Whether a server has the files that this method needs."""
    if method is Method.SSL:
        return bool(tls.readable_certificates(credentials.ssl.server))
    return method is not Method.TOKEN or bool(credentials.keyring.key_names())


def _obstacle(method: Method, handshake: Handshake) -> str | None:
    """Why a client cannot even try this method."""
    try:
        if method is Method.TOKEN:
            shared_secret.token_for(handshake)
        elif method is Method.PASSWORD:
            handshake.credentials.keyring.password()
        elif method is Method.FS and not is_local(handshake.channel.peer.host):
            return "FS works only on its own machine"
    except MethodFailed as failure:
        return str(failure)
    return None
