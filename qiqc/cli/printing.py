"""Print a result: as a few lines for a person or, with `--json`, as it is."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from qiqc.commands.trained import RunUsed
    from qiqc.core.records import Record

type Lines = Iterator[str]
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
MOST_LISTED = 12


def show[Result: Record](
    result: Result, view: Callable[[Result], Lines], as_json: bool, written: Iterable[Path | None] = ()
) -> None:
    """Print on standard output, unless one of the `written` files is standard output itself."""
    from qiqc.core.files import STANDARD_OUTPUT, open_descriptor

    taken = any(open_descriptor(path) == STANDARD_OUTPUT for path in written if path)
    typer.echo(json.dumps(result.as_json()) if as_json else "\n".join(view(result)), err=taken)


def harmless(text: str) -> str:
    """The user's text without the characters that could move the cursor or recolour the terminal."""
    return CONTROL_CHARACTERS.sub(" ", text)


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(items: list[str]) -> str:
    return ", ".join(items if len(items) <= MOST_LISTED else [*items[:MOST_LISTED], "..."])


def table(rows: Sequence[Sequence[object]]) -> Lines:
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else harmless(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def ensemble(models: list[str], members: int) -> str:
    return f"{' + '.join(models)}, {plural(members, 'member')}"


def run_used(used: "RunUsed") -> Lines:
    yield harmless(f"trained on {used.table}; rule: {used.rule}")
    yield from map(harmless, used.notices)


def examples(*lines: str) -> str:
    """The end of a command's help."""
    return "\b\nExamples:\n" + "\n".join(f"  qiqc {line}" for line in lines)
