"""Progress goes to standard error: lines through `log`, and bars only on a terminal."""

import logging
import sys
from typing import Any

log = logging.getLogger("qiqc")
# Bars have a level of their own, since processes that share a terminal would garble each other's.
WITH_BARS = logging.INFO - 1


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The stream is looked up each time, because a notebook replaces it between cells.
        sys.stderr.write(record.getMessage() + "\n")


def show_progress(bars: bool = True) -> None:
    log.handlers = [_StandardError()]
    log.propagate = False
    log.setLevel(WITH_BARS if bars else logging.INFO)


def bar(description: str, total: float | None, unit: str) -> Any:
    from tqdm import tqdm

    hidden = None if log.isEnabledFor(WITH_BARS) else True  # With None, tqdm shows it on a terminal alone.
    return tqdm(desc=description, total=total, unit=unit, unit_scale=True, leave=False, delay=0.5, disable=hidden)
