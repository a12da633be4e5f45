"""What goes wrong with a peer. No message ever quotes what the peer sent in secret."""


class PeerError(Exception):
    """A peer is slow, garbled or unwilling."""


class PeerGone(PeerError):
    """Nothing listens there, or it hung up."""


class AuthenticationError(PeerError):
    """We could not prove who we are, or the peer could not."""


def printable(text: str, limit: int = 200) -> str:
    """A peer's words, made fit for a message."""
    return "".join(char if char.isprintable() else "?" for char in text[:limit])
