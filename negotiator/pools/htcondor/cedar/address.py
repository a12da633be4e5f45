"""Where a daemon listens. HTCondor calls the `<...>` form of an address a sinful string."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from attrs import frozen

from negotiator.pools.htcondor.cedar.errors import PeerError, printable

DEFAULT_PORT = 9618
_ADDRESS = re.compile(
    r"<?(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]{1,253}))(?::(?P<port>\d{1,5}))?(?:\?(?P<options>[^>]*))?>?",
    re.ASCII,
)
_LISTED = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F.-]+)\]|(?P<v4>[0-9.]+))-(?P<port>\d{1,5})", re.ASCII)


class Broker(NamedTuple):
    """A CCB server, and the id under which it knows a daemon."""

    address: str
    id: str


@frozen
class Address:
    host: str
    port: int
    endpoint: str | None = None  # which daemon behind a shared port
    alias: str | None = None  # the host name that its certificate must bear
    listed: tuple[tuple[str, int], ...] = ()  # all of its IP addresses and ports
    brokers: tuple[Broker, ...] = ()
    private_network: str | None = None
    private_address: str | None = None  # for callers on that network

    @classmethod
    def parse(cls, text: str, default_port: int = DEFAULT_PORT) -> "Address":
        """Read `host`, `host:port?sock=name`, or the `<...>` of an ad."""
        found = _ADDRESS.fullmatch(text.strip())
        port = int(found["port"] or default_port) if found else 0
        if not found or not 0 < port < 2**16:
            raise PeerError(f"{printable(text)!r} is not an address: expected HOST or HOST:PORT")
        pairs = (option.partition("=") for option in re.split("[&;]", found["options"] or ""))
        options = {name: printable(unquote(value), 4096) for name, _, value in pairs}
        listed = filter(None, map(_LISTED.fullmatch, options.get("addrs", "").split("+")))
        return cls(
            found["v6"] or found["host"],
            port,
            options.get("sock"),
            options.get("alias"),
            tuple((each["v4"] or each["v6"].replace("-", ":"), int(each["port"]) % 2**16) for each in listed),
            tuple(Broker(*contact.rpartition("#")[::2]) for contact in options.get("CCBID", "").split()),
            options.get("PrivNet"),
            options.get("PrivAddr"),
        )

    @property
    def ports(self) -> tuple[tuple[str, int], ...]:
        """Each host and port at which the daemon listens."""
        return self.listed or ((self.host, self.port),)

    @property
    def ip_versions(self) -> frozenset[int]:
        """Which of IPv4 and IPv6 the daemon speaks."""
        return frozenset(6 if ":" in host else 4 for host, _ in self.ports)

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return self.host_and_port + (f"?sock={self.endpoint}" if self.endpoint else "")
