from tests.cli.running import cli  # noqa: F401
from tests.daemon.running import start_daemon  # noqa: F401
