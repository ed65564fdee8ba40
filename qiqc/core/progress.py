"""Progress goes to stderr: lines through `log`, and bars only on a terminal."""

import logging
import sys
from typing import Any

log = logging.getLogger("qiqc")
WITH_BARS = logging.INFO - 1  # a level; processes that share a terminal would garble each other's bars


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a notebook swaps sys.stderr between cells.
        sys.stderr.write(record.getMessage() + "\n")


def show_progress(bars: bool = True) -> None:
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(WITH_BARS if bars else logging.INFO)


def bar(description: str, total: float | None, unit: str) -> Any:
    from tqdm import tqdm

    hidden = None if log.isEnabledFor(WITH_BARS) else True  # None: shown on a terminal alone
    return tqdm(desc=description, total=total, unit=unit, unit_scale=True, leave=False, delay=0.5, disable=hidden)
