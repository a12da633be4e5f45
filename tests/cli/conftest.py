import time

import pytest

from tests.cli.running import cli
from tests.daemon.running import start_daemon

__all__ = ["cli", "start_daemon"]


@pytest.fixture
def utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
