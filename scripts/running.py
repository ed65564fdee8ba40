"""Run and time things from a script."""

import contextlib
import io
import json
import time

import qiqc


def qiqc_json(*arguments):
    """In this process, so that a series of runs imports and compiles once."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        qiqc.main(*arguments, "--json")
    return json.loads(printed.getvalue())


def seconds(work):
    started = time.monotonic()
    work()
    return time.monotonic() - started
