from tests.daemon.running import start_daemon

__all__ = ["start_daemon"]
