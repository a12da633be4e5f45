import os
import time

import pytest
from hypothesis import HealthCheck, settings

from tests.cli.running import cli
from tests.daemon.running import start_daemon
from tests.shared import NO_SHARED

__all__ = ["cli", "start_daemon"]

# Hundreds of child processes would each compile the source anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With NEGOTIATOR_REQUIRE_SHARED=1, a test that is skipped for want of ../shared fails."""
    report = yield
    if (
        report.skipped
        and os.environ.get("NEGOTIATOR_REQUIRE_SHARED") == "1"
        and NO_SHARED in report.longreprtext
    ):
        report.outcome, report.longrepr = "failed", f"skipped although it is required: {NO_SHARED}"
    return report


@pytest.fixture
def utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
