"""Run the server until it is told to stop."""

import contextlib
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

from qiqc.commands.serve.access import Access, listen, url_of
from qiqc.commands.serve.limits import Limits
from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.inference.folder import load
from qiqc.inference.model import Model

EXTRA = ("fastapi", "uvicorn")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Serving(Record):
    folder: Path
    url: str
    needs_token: bool


def serve(
    folder: Path, *, host: str, port: int, access: Access, limits: Limits, ready: Callable[[Serving], None]
) -> None:
    """Answer requests until SIGTERM or Ctrl-C, and then finish those in hand.

    Args:
        folder: The exported model.
        host: The address to listen on.
        port: The port, or 0 for any free one.
        access: Whom to answer.
        limits: How much to take on.
        ready: Called once, when the model can answer.
    """
    if missing := [name for name in EXTRA if not find_spec(name)]:
        raise QiqcError(f"serve needs {' and '.join(missing)}. In qiqc's checkout, run: pip install '.[serve]'")
    with listen(host, port, access) as listener:
        model = load(folder)
        # No client should wait for the networks to be built, and a broken model should stop here.
        model.prepare()
        serving = Serving(folder=folder, url=url_of(listener), needs_token=access.token is not None)
        _run(model, listener, access, limits, lambda: ready(serving))


def _run(model: Model, listener: socket.socket, access: Access, limits: Limits, ready: Callable[[], None]) -> None:
    import uvicorn

    from qiqc.commands.serve.api import build_api
    from qiqc.commands.serve.gate import Gate

    app = Gate(build_api(model, limits, needs_token=access.token is not None), access, limits)
    # An access log would hold whatever text a client puts in a URL.
    config = uvicorn.Config(app, access_log=False, log_level="warning", lifespan="off", ws="none", server_header=False)
    server = uvicorn.Server(config)

    def stop(*_: object) -> None:
        server.should_exit = True

    # Having finished, uvicorn raises the signal again. With this handler in place, a clean stop has the status 0.
    with _on_stop_signals(stop):
        ready()
        server.run([listener])


@contextlib.contextmanager
def _on_stop_signals(handler: Callable[..., None]) -> Iterator[None]:
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    former = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, former_handler in former.items():
            signal.signal(number, former_handler)
