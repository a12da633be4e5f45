"""IDTOKENS and PASSWORD: each side proves that it knows a secret, which is never sent.

The secret is a token's signature, or the pool password. The exchange is AKEP2.
"""

import hmac
import secrets
from typing import NoReturn

from classads.values import to_bytes
from negotiator.pools.htcondor.cedar.access import Peer
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.errors import AuthenticationError, MethodFailed
from negotiator.pools.htcondor.cedar.handshake import Handshake, canonical_user, words
from negotiator.pools.htcondor.cedar.keys import derive
from negotiator.pools.htcondor.cedar.messages import MessageReader, MessageWriter
from negotiator.pools.htcondor.cedar.tokens import KEY_HOLDER, Token

# A constant of the protocol: the first table of `setup_seed` in HTCondor's condor_auth_passwd.cpp.
# Copyright the HTCondor Team, University of Wisconsin-Madison; Apache License 2.0.
_SEED = bytes.fromhex(
    "3e4a502047d5f4e5dc7c69bb5210cbb6167add8084f7dd9ef3ad2cca71d283dd"
    "114a4fbb7b1ee90adfa862c44304de5473a3172f735c2cbb6e775b5d40d39fac"
    "e873182523f9252b623be0d4b167a3a8040cacfee9ee3da02c0abbf4d9d8b11f"
    "89004c943923ce5d9508bb3f04bc66a3fa20a13a416c5e6f4e0d3187d45fc783"
    "35c5e485db2c5a3717970cc26e7b6b9d1965b47a67df77a31f22f08a6c0ba570"
    "97a21a9ca7c60424f72739ab5cb915a4185bd109828e35e42108ab851c08a3df"
    "fde0e3b06f3d3938cdad6df6ef9a6f6dc2cb74f0228512eb7a3d6823010684b0"
    "15c12ac3014c4f9f938e384dad1e3bd745ff8c141fd70b465ba8af5d1b98b4b1"
)
_NONCE_BYTES = 256
_OK, _FAILED = 0, -1
_OLD_KEY_HOLDER = "condor_pool@"  # and the UID_DOMAIN, before version 23.9


def token_for(handshake: Handshake) -> Token:
    terms = handshake.theirs
    return handshake.credentials.keyring.token_for(
        terms.get("trustdomain", ""), words(terms.get("issuerkeys"))
    )


def prove_token(handshake: Handshake) -> str:
    token = token_for(handshake)
    return _prove(handshake.channel, token.subject, _token_key(token), token.text)


def prove_password(handshake: Handshake) -> str:
    return _prove(handshake.channel, _key_holder(handshake), _password_key(handshake), None)


def verify_token(handshake: Handshake) -> Peer:
    opening = handshake.channel.receive()
    status, client, text, theirs = opening.integer(), _name(opening), opening.string(), opening.blob()
    try:
        if status != _OK:
            raise MethodFailed("it holds no token that we issued")
        token = handshake.credentials.keyring.checked(text)
        if client != token.subject:
            raise MethodFailed("it gave another name than its token's")
    except MethodFailed as failure:
        _decline(handshake.channel, failure)
    _verify(handshake, client, _token_key(token), theirs)
    return Peer(canonical_user(client), token.levels, expires_at=token.expires_at)


def verify_password(handshake: Handshake) -> Peer:
    opening, user = handshake.channel.receive(), _key_holder(handshake)
    status, client, theirs = opening.integer(), _name(opening), opening.blob()
    try:
        if status != _OK or not (
            client == user if user == KEY_HOLDER else client.startswith(_OLD_KEY_HOLDER)
        ):
            raise MethodFailed("it does not hold the pool password")
        key = _password_key(handshake)
    except MethodFailed as failure:
        _decline(handshake.channel, failure)
    _verify(handshake, client, key, theirs)
    return Peer(canonical_user(user))


def _prove(channel: Channel, me: str, key: bytes, token_text: str | None) -> str:
    """Return the server's name."""
    mine, opening = secrets.token_bytes(_NONCE_BYTES), _with_names(channel.message().integer(_OK), me)
    channel.send((opening if token_text is None else opening.string(token_text)).blob(mine))
    reply = channel.receive()
    status, _, server = reply.integer(), _name(reply), _name(reply)
    _, theirs, proof = reply.blob(), reply.blob(), reply.blob()
    if status != _OK or not hmac.compare_digest(proof, _proof(key, f"{me} {server}", mine + theirs)):
        channel.send(_with_names(channel.message().integer(_FAILED), "").blob(b"").blob(b""))
        raise MethodFailed(f"it refused our {'PASSWORD' if token_text is None else 'TOKEN'} proof")
    answer = _with_names(channel.message().integer(_OK), me)
    channel.send(answer.blob(theirs).blob(_proof(key, me, theirs)))
    return canonical_user(server)


def _verify(handshake: Handshake, client: str, key: bytes, theirs: bytes) -> None:
    if len(theirs) != _NONCE_BYTES:
        raise AuthenticationError("it sent a challenge of the wrong size")
    channel, me, mine = handshake.channel, _key_holder(handshake), secrets.token_bytes(_NONCE_BYTES)
    reply = _with_names(channel.message().integer(_OK), client, me).blob(theirs).blob(mine)
    channel.send(reply.blob(_proof(key, f"{client} {me}", theirs + mine)))
    answer = channel.receive()
    status, _, _, proof = answer.integer(), _name(answer), answer.blob(), answer.blob()
    if status != _OK:
        raise MethodFailed("its token or password is not made from our secret")
    if not hmac.compare_digest(proof, _proof(key, client, mine)):
        raise AuthenticationError("it does not hold the secret that it named")


def _decline(channel: Channel, failure: MethodFailed) -> NoReturn:
    channel.send(_with_names(channel.message().integer(_FAILED), "", "").blob(b"").blob(b"").blob(b""))
    channel.receive()
    raise failure


def _key_holder(handshake: Handshake) -> str:
    return KEY_HOLDER if handshake.version >= (23, 9) else _OLD_KEY_HOLDER + handshake.credentials.uid_domain


def _token_key(token: Token) -> bytes:
    return derive(token.signature, b"master ka", salt=_SEED + token.text.encode())


def _password_key(handshake: Handshake) -> bytes:
    return hmac.digest(_SEED, handshake.credentials.keyring.password(), "sha1")


def _proof(key: bytes, names: str, nonces: bytes) -> bytes:
    return hmac.digest(key, to_bytes(names) + b"\0" + nonces, "sha1")


def _with_names(message: MessageWriter, *names: str) -> MessageWriter:
    for name in names:
        message.integer(len(to_bytes(name))).string(name)
    return message


def _name(message: MessageReader) -> str:
    message.integer()
    return message.string()
