"""The `explain` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from qiqc.cli.options import AsJson, ModelFolder, option
from qiqc.cli.printing import Lines, harmless, show

if TYPE_CHECKING:
    from qiqc.inference.explain import Explanation, Word

# Of the strongest word's contribution.
COLOURED_FROM = 0.15
BOLD_FROM = 0.5
LEAST_FULL_SCALE = 0.5  # so that a text with no strong word is not coloured all the same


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
