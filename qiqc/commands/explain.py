"""`explain`: each word's contribution to one prediction."""

from collections.abc import Sequence
from pathlib import Path

from qiqc.commands.predict_sources import join_options
from qiqc.core.errors import QiqcError
from qiqc.inference import explain as explaining
from qiqc.inference.explain import Explanation
from qiqc.inference.folder import load


def explain(folder: Path, texts: Sequence[str], label: str | None = None) -> Explanation:
    """`texts` has one text for each of the model's text columns."""
    model = load(folder, mapped=True)
    rows = join_options(model, texts)
    if len(rows) != 1:
        raise QiqcError(f"explain takes one row at a time. Give --text {len(model.columns.text)} time(s).")
    return explaining.explain(model, rows[0], label)
