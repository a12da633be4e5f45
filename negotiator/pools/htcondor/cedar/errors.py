"""The errors of talking to a peer. Their messages never quote a secret."""


class PeerError(Exception):
    """A peer is slow, garbled or unwilling."""


class PeerGone(PeerError):
    """Nothing listens there, or it hung up."""


class PeerHungUp(PeerGone):
    """The peer accepted the connection, then closed it. condor_shared_port does so if the daemon is down."""

    def __init__(self, message: str = "it hung up") -> None:
        super().__init__(message)


class AuthenticationError(PeerError):
    """We could not prove who we are, or the peer could not."""


class MethodFailed(Exception):
    """One authentication method did not succeed. Both sides know it, and may try another."""


def printable(text: str, limit: int = 200) -> str:
    """Return a peer's text, shortened and without control characters, for use in a message."""
    return "".join(char if char.isprintable() else "?" for char in text[:limit])
