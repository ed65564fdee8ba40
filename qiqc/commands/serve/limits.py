"""How much a server takes on. docs/serve.md states each limit and the status that it answers with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 1_000_000
    body_seconds: float = 30  # for a body to arrive
    texts: int = 1000  # in one request
    queued_texts: int = 10_000  # waiting for the model, or being scored
    explained_characters: int = 20_000  # An explanation holds a copy of its text for each word.
    queued_explanations: int = 16
    requests: int = 512  # in hand at once; with `body_bytes` it bounds the memory that they hold
