"""The commands that write an exported model, and use one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qiqc.cli.options import DEFAULT_WORK, AsJson, ModelFolder, Reading, RunName, Work, option
from qiqc.cli.printing import Lines, ensemble, harmless, plural, run_used, show, size

if TYPE_CHECKING:
    from qiqc.commands.export import ExportResult
    from qiqc.commands.predict import PredictResult
    from qiqc.inference.explain import Explanation, Word

# Of the strongest word's contribution.
COLOURED_FROM = 0.15
BOLD_FROM = 0.5
LEAST_FULL_SCALE = 0.5  # so that a text with no strong word is not coloured all the same


def export(
    out: Annotated[Path, option("--out", "DIR", "The folder to write.", show_default=True)] = Path("model"),
    run: RunName = None,
    work: Work = DEFAULT_WORK,
    as_json: AsJson = False,
) -> None:
    """Write the trained model as one self-contained folder."""
    from qiqc.commands.export import export

    show(export(out, work, run), _exported, as_json)


def _exported(result: "ExportResult") -> Lines:
    yield f"{result.out}: run {result.run}, {ensemble(result.models, result.members)}, {size(result.bytes)}"
    yield from run_used(result)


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
    as_json: Annotated[
        bool, option("--json", None, "Print a JSON object for each row or, with --out, one for the file.")
    ] = False,
) -> None:
    """Label new texts with an exported model."""
    from qiqc.commands.predict import predict

    result = predict(
        model, file=file, texts=text or [], reading=reading.settings(), out=out, with_text=with_text, as_json=as_json
    )
    if out:
        show(result, _predicted, as_json, [out])


def _predicted(result: "PredictResult") -> Lines:
    yield f"{result.out}: {plural(result.rows, 'row')}"


def explain(
    model: ModelFolder,
    text: Annotated[
        list[str], option("--text", "TEXT", "The text to explain, or one for each of the model's columns.")
    ],
    label: Annotated[
        str | None, option("--label", "LABEL", "The label to explain. Default: the positive or the predicted one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each word's contribution to a prediction."""
    from qiqc.commands.explain import explain

    show(explain(model, text, label), _explained, as_json)


def _explained(result: "Explanation") -> Lines:
    full_scale = max([LEAST_FULL_SCALE, *(abs(word.contribution) for word in result.words)])

    def coloured(word: "Word") -> str:
        strength = abs(word.contribution) / full_scale
        colour = "red" if word.contribution > 0 else "blue"
        return typer.style(
            harmless(word.word), fg=colour if strength >= COLOURED_FROM else None, bold=strength > BOLD_FROM
        )

    prediction = result.prediction if isinstance(result.prediction, str) else ", ".join(result.prediction) or "none"
    probability = "" if result.probability is None else f"; probability of {result.label}: {result.probability:.4f}"
    yield harmless(f"prediction {prediction}{probability}")
    yield " ".join(map(coloured, result.words))
    yield from (f"{word.contribution:+7.2f}  {coloured(word)}" for word in result.words)
    yield harmless(f"Each figure is the fall in the {result.measure} of {result.label} when that word is deleted.")
