"""The `serve` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qiqc.cli.options import AsJson, ModelFolder, option
from qiqc.cli.printing import Lines, harmless, show
from qiqc.commands.serve.limits import Limits

if TYPE_CHECKING:
    from qiqc.commands.serve.server import Serving

HIGHEST_PORT = 65_535


def _limit(name: str, text: str) -> Any:
    return Option(name, metavar="N", min=1, help=text)


@dataclass(frozen=True)
class Listening:
    port: Annotated[int, Option("--port", metavar="N", min=0, max=HIGHEST_PORT, help="0 takes any free one.")] = 8000
    host: Annotated[
        str, option("--host", "ADDRESS", "One that other machines can reach needs a token.", show_default=True)
    ] = "127.0.0.1"
    token_file: Annotated[
        Path | None, option("--token-file", "FILE", "Holds the token that clients must send. Default: $QIQC_TOKEN.")
    ] = None
    token: Annotated[str | None, option("--token", "TOKEN", "The token itself. `ps` shows it to other users.")] = None
    no_token: Annotated[bool, option("--no-token", None, "Answer anyone who can reach the address.")] = False


@dataclass(frozen=True)
class Capacity:
    max_body: Annotated[int, _limit("--max-body", "Bytes in a request.")] = Limits.body_bytes
    max_texts: Annotated[int, _limit("--max-texts", "Texts in a request.")] = Limits.texts
    max_queue: Annotated[int, _limit("--max-queue", "Texts waiting for the model.")] = Limits.queued_texts
    max_requests: Annotated[int, _limit("--max-requests", "Requests in hand at once.")] = Limits.requests

    def limits(self) -> Limits:
        return Limits(
            body_bytes=self.max_body, texts=self.max_texts, queued_texts=self.max_queue, requests=self.max_requests
        )


def serve(model: ModelFolder, listening: Listening, capacity: Capacity, as_json: AsJson = False) -> None:
    """Answer HTTP requests with an exported model."""
    from qiqc.commands.serve.access import Access
    from qiqc.commands.serve.server import serve

    serve(
        model,
        host=listening.host,
        port=listening.port,
        access=Access.chosen(listening.token, listening.token_file, listening.no_token),
        limits=capacity.limits(),
        ready=lambda serving: show(serving, _serving, as_json),
    )


def _serving(serving: "Serving") -> Lines:
    clients = ", to clients with the token" if serving.needs_token else ""
    yield harmless(f"Serving {serving.folder} at {serving.url}{clients}. Ctrl-C stops it.")
    yield f"Try it at {serving.url}/docs"
