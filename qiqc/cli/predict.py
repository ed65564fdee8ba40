"""The `predict` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qiqc.cli.options import ModelFolder, Reading, option
from qiqc.cli.printing import Lines, plural, show

if TYPE_CHECKING:
    from qiqc.commands.predict import PredictResult


def predict(
    model: ModelFolder,
    reading: Reading,
    file: Annotated[
        Path | None, typer.Argument(help="A table of texts. Default: one text to a line of standard input.")
    ] = None,
    text: Annotated[list[str] | None, option("--text", "TEXT", "Score this text, not a file. Repeatable.")] = None,
    out: Annotated[
        Path | None, option("--out", "FILE", ".csv, .tsv, .jsonl, .parquet or .xlsx. Default: CSV on standard output.")
    ] = None,
    with_text: Annotated[bool, option("--with-text", None, "Copy each text into the output.")] = False,
    keep_columns: Annotated[bool, option("--keep-columns", None, "Copy every column of the input.")] = False,
    top: Annotated[
        int | None, option("--top", "K", "List the K likeliest labels, in place of every label's probability.")
    ] = None,
    as_json: Annotated[
        bool, option("--json", None, "Print a JSON object for each row or, with --out, one for the file.")
    ] = False,
) -> None:
    """Label new texts with an exported model."""
    from qiqc.commands.predict import predict

    result = predict(
        model,
        file=file,
        texts=text or [],
        reading=reading.settings(),
        out=out,
        with_text=with_text,
        keep_columns=keep_columns,
        top=top,
        as_json=as_json,
    )
    if out:
        show(result, _predicted, as_json, [out])


def _predicted(result: "PredictResult") -> Lines:
    unsure = f", {result.abstained:,} of them left without a prediction" if result.abstained else ""
    yield f"{result.out}: {plural(result.rows, 'row')}{unsure}"
