"""Run and time things from a script."""

import contextlib
import io
import json
import time

import qiqc

# The two kinds that need no download. Figures that were published for this blend ask for it by name.
RCNN_AND_LINEAR = ("--model", "rcnn", "--model", "linear")


def qiqc_json(*arguments):
    """A command's `--json` result. It runs in this process, so that a series of runs imports and compiles once."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        qiqc.main(*arguments, "--json")
    return json.loads(printed.getvalue())


def seconds(work):
    """How long `work()` takes."""
    started = time.monotonic()
    work()
    return time.monotonic() - started


def spread(values):
    """The mean of several seeds' scores, with the lowest and the highest."""
    values = list(values)
    mean = f"{sum(values) / len(values):.4f}"
    return f"{mean} ({min(values):.4f} to {max(values):.4f})" if len(values) > 1 else mean
