"""The `suggest` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from qiqc.cli.options import DEFAULT_WORK, AsJson, Reading, RunName, Work, option
from qiqc.cli.printing import Lines, harmless, plural, show, some

if TYPE_CHECKING:
    from qiqc.commands.suggest.command import SuggestResult


def suggest(
    reading: Reading,
    rows: Annotated[int, option("--rows", "N", "How many rows to choose.", show_default=True)] = 200,
    out: Annotated[
        Path | None,
        option("--out", "FILE", ".csv, .tsv, .jsonl, .parquet or .xlsx. Default: next.csv, then next-2.csv, ..."),
    ] = None,
    unlabelled: Annotated[
        Path | None,
        option("--unlabelled", "FILE", "The texts to choose from. Default: the training table's unlabelled rows."),
    ] = None,
    run: RunName = None,
    work: Work = DEFAULT_WORK,
    as_json: AsJson = False,
) -> None:
    """Choose the rows that are most worth labelling next."""
    from qiqc.commands.suggest.command import suggest

    result = suggest(rows, work, out=out, unlabelled=unlabelled, reading=reading.settings(), run_name=run)
    show(result, lambda result: map(harmless, _suggested(result)), as_json, [result.out])


def _suggested(result: "SuggestResult") -> Lines:
    yield (
        f"{result.out}: {plural(result.rows, 'row')}, chosen by run {result.name} "
        f"from {plural(result.candidates, 'unlabelled text')} in {result.source.name}"
    )
    if result.guessed:
        yield f"its guesses: {some([f'{label} ({rows:,})' for label, rows in result.guessed.items()])}"
    yield from result.notices
    yield f"Fill in {some(list(map(repr, result.label_columns)))}, from the top and as far as you like. Then:"
    yield f"  {result.next_command}"
