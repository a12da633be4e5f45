"""Starts the daemon, handles its signals, and stops it."""

import asyncio
import logging
import signal
import sys
from contextlib import ExitStack, suppress

from classads.errors import InputError
from negotiator.daemon.http.server import serving
from negotiator.daemon.service import Options, Service

# Python's thread switch interval. A request needs the interpreter lock many times, and while a cycle runs it
# waits this long each time.
_SWITCH_SECONDS = 0.0005

_log = logging.getLogger(__name__)


def run(options: Options) -> None:
    """Serve until a signal says to stop."""
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    sys.setswitchinterval(_SWITCH_SECONDS)
    asyncio.run(_serve(options))
    _log.info("Stopped")


async def _serve(options: Options) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    with ExitStack() as cleanup:
        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            loop.add_signal_handler(stop, stopping.set)
        loop.add_signal_handler(signal.SIGHUP, lambda: None)  # ignored until the service has started
        signal.pthread_sigmask(signal.SIG_SETMASK, ())  # condor_master starts a daemon with signals blocked
        service = Service(options, cleanup)
        loop.add_signal_handler(signal.SIGHUP, loop.run_in_executor, None, _reconfig, service)
        async with serving(service):
            service.timer.start()
            _log.info("Serving the %s pool from %s", service.pool.name, options.state)
            await stopping.wait()


def _reconfig(service: Service) -> None:
    with suppress(InputError):  # the service has logged it
        service.reconfigure()
