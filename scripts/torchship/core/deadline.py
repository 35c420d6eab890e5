"""Stopping shortly before the job's time limit, while there is still time to save the caches."""

from __future__ import annotations

import os
import signal
import threading
import time

from torchship.core import report, values
from torchship.core.errors import BadInputError

VARIABLE = "TORCHSHIP_DEADLINE"


def watch() -> None:
    """Stop this command at the deadline.

    A command that starts after the deadline is one of those that save and report, and runs.
    """
    try:
        deadline = values.convert(os.environ.get(VARIABLE, "").strip() or 0, int)
    except BadInputError as error:
        raise BadInputError(
            f"{VARIABLE}: {error.message}", fix="Give a time in seconds since 1970, or unset it."
        ) from error
    if time.time() < deadline < threading.TIMEOUT_MAX:
        timer = threading.Timer(deadline - time.time(), _stop)
        timer.daemon = True
        timer.start()


def _stop() -> None:
    report.error(
        "The job's time is nearly up, so torchship stops. "
        "`Re-run failed jobs` goes on from the objects compiled so far. Or give the job a longer "
        "timeout."
    )
    signal.raise_signal(signal.SIGTERM)
