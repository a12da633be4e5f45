"""Where a daemon listens."""

import re
from urllib.parse import unquote

from attrs import frozen

from negotiator.pools.htcondor.cedar.errors import PeerError, printable

_DEFAULT_PORT = 9618
_ADDRESS = re.compile(
    r"<?(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]{1,253}))(?::(?P<port>\d{1,5}))?(?:\?(?P<options>[^>]*))?>?",
    re.ASCII,
)


@frozen
class Address:
    host: str
    port: int
    endpoint: str | None = None  # which daemon behind a shared port
    brokered: bool = False  # it may be reachable only through CCB

    @classmethod
    def parse(cls, text: str) -> "Address":
        """From `host`, `host:port?sock=name`, or the `<...>` of an ad."""
        found = _ADDRESS.fullmatch(text.strip())
        port = int(found["port"] or _DEFAULT_PORT) if found else 0
        if not found or not 0 < port < 2**16:
            raise PeerError(f"{printable(text)!r} is not an address: expected HOST or HOST:PORT")
        pairs = (option.partition("=") for option in re.split("[&;]", found["options"] or ""))
        options = {name: printable(unquote(value)) for name, _, value in pairs}
        return cls(found["v6"] or found["host"], port, options.get("sock"), "CCBID" in options)

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return self.host_and_port + (f"?sock={self.endpoint}" if self.endpoint else "")
