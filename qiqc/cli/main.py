"""Run a command, and turn whatever stops it into a message and an exit status."""

import errno
import io
import os
import signal
import sys
from collections.abc import Sequence

import typer

from qiqc.cli.app import app
from qiqc.cli.printing import harmless
from qiqc.core.errors import Interrupted, QiqcError
from qiqc.core.progress import show_progress

DONE, FAILED, BAD_INPUT = 0, 1, 2
KILLED_BY_SIGNAL = 128  # plus the signal's number, as shells report it
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main(*arguments: str | os.PathLike[str]) -> None:
    """Run a command from Python, as in a notebook: `qiqc.main("run", "--demo")`. Raises RuntimeError if it fails.

    Args:
        arguments: The words that would follow `qiqc` in a shell.
    """
    words = list(map(str, arguments))
    if status := status_of(words):
        raise RuntimeError(f"qiqc {' '.join(words)} ended with status {status}")


def entry_point() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels and ids may be in any script, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # `timeout` and `docker stop` send this. Unwinding, as after Ctrl-C, removes any half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(KILLED_BY_SIGNAL + number))
    sys.exit(status_of(None))


def status_of(arguments: Sequence[str] | None) -> int:
    """Run the command in `arguments`, or else in `sys.argv`, and return its exit status."""
    show_progress()
    try:
        app(arguments, prog_name="qiqc")
    except SystemExit as exit:
        return int(exit.code or DONE)
    except QiqcError as error:
        return _fail(BAD_INPUT, str(error))
    except Interrupted as error:
        return _fail(FAILED, str(error))
    except MemoryError:
        return _fail(FAILED, "out of memory. Use fewer --jobs, or a smaller model.")
    except OSError as error:
        short_write = error.errno is None and "written" in str(error)  # NumPy gives this no error number.
        if short_write or error.errno in DISK_FULL:
            return _fail(FAILED, f"{error}. The disk is full. Free some space and run again: finished stages are kept.")
        return _fail(BAD_INPUT, f"{error}. Check the path.")
    return DONE


def _fail(status: int, message: str) -> int:
    typer.echo(f"Error: {harmless(message)}", err=True)
    return status
