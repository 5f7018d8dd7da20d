"""Joining a Ray cluster, without letting Ray take over this process."""

import contextlib
import logging
import os
import signal
import socket
import sys
import threading
from typing import Any, TextIO
from urllib.parse import urlsplit

from reprogate.errors import UsageError


class _StdoutWithoutRay:
    """Wraps stdout, sending what Ray's threads print to stderr so that JSON output stays valid."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        from_ray = threading.current_thread().name.startswith("ray_")
        return getattr(sys.stderr if from_ray else self._stream, name)


def connect() -> Any:
    """Connect to the running cluster, and return the ``ray`` module."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise UsageError(
            "--executor ray needs reprogate's `ray` extra, which is: pip install ray"
        ) from None
    if ray.is_initialized():
        raise UsageError("this process already uses Ray. Run reprogate in a process of its own.")
    address = os.environ.get("RAY_ADDRESS") or "auto"
    advice = "Start one with `ray start --head`, or set RAY_ADDRESS to its HOST:PORT."
    handler = signal.getsignal(signal.SIGTERM)
    try:
        if address not in ("auto", "local"):  # Ray would keep trying for minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((place.hostname, place.port or 6379), 10).close()
        with contextlib.redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError) as error:
        reason = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
        raise UsageError(f"no Ray cluster answers at {address}{reason}. {advice}") from None
    except Exception as error:  # another release of Ray or of Python, or a wrong token
        raise UsageError(f"cannot join the Ray cluster: {' '.join(str(error).split())}") from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray's own would exit without the reports
    sys.stdout = _StdoutWithoutRay(sys.stdout)
    return ray
