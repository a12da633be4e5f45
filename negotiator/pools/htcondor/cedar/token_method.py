"""IDTOKENS: each side proves that it knows a token's signature, which is never sent."""

import hmac
import secrets

from classads.values import to_bytes
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.errors import AuthenticationError
from negotiator.pools.htcondor.cedar.keys import derive
from negotiator.pools.htcondor.cedar.messages import MessageReader, MessageWriter
from negotiator.pools.htcondor.cedar.tokens import Keyring, Token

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


def prove(channel: Channel, token: Token) -> bool:
    """The client's side. False if the server does not honour the token."""
    me, mine = token.subject, secrets.token_bytes(_NONCE_BYTES)
    channel.send(_with_names(channel.message().integer(_OK), me).string(token.text).blob(mine))
    reply = channel.receive()
    status, _, server = reply.integer(), _name(reply), _name(reply)
    _, theirs, proof = reply.blob(), reply.blob(), reply.blob()
    if status != _OK or not hmac.compare_digest(proof, _proof(token, f"{me} {server}", mine + theirs)):
        channel.send(_with_names(channel.message().integer(_FAILED), "").blob(b"").blob(b""))
        return False
    answer = _with_names(channel.message().integer(_OK), me)
    channel.send(answer.blob(theirs).blob(_proof(token, me, theirs)))
    return True


def verify(channel: Channel, keyring: Keyring) -> Token | None:
    """The server's side: the token that the client has proved to hold."""
    opening = channel.receive()
    status, client, text, theirs = opening.integer(), _name(opening), opening.string(), opening.blob()
    token = keyring.honoured(text) if status == _OK and len(theirs) == _NONCE_BYTES else None
    if token is None:
        channel.send(_with_names(channel.message().integer(_FAILED), "", "").blob(b"").blob(b"").blob(b""))
        channel.receive()
        return None
    me, mine = f"condor@{keyring.trust_domain}", secrets.token_bytes(_NONCE_BYTES)
    reply = _with_names(channel.message().integer(_OK), client, me).blob(theirs).blob(mine)
    channel.send(reply.blob(_proof(token, f"{client} {me}", theirs + mine)))
    answer = channel.receive()
    status, _, _, proof = answer.integer(), _name(answer), answer.blob(), answer.blob()
    if status != _OK:
        return None
    if not hmac.compare_digest(proof, _proof(token, client, mine)):
        raise AuthenticationError("it does not hold the token that it named")
    return token


def _proof(token: Token, names: str, nonces: bytes) -> bytes:
    key = derive(token.signature, b"master ka", salt=_SEED + token.text.encode())
    return hmac.digest(key, to_bytes(names) + b"\0" + nonces, "sha1")


def _with_names(message: MessageWriter, *names: str) -> MessageWriter:
    for name in names:
        message.integer(len(to_bytes(name))).string(name)
    return message


def _name(message: MessageReader) -> str:
    message.integer()
    return message.string()
