import os
import time

import pytest
from hypothesis import HealthCheck, settings

from tests.cli.running import cli
from tests.daemon.running import start_daemon

__all__ = ["cli", "start_daemon"]

# Hundreds of child processes would each compile the source anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
