"""Fill the report's template. Jinja escapes everything, so the user's text stays text."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from qiqc import __version__
from qiqc.commands.report import tallies, words
from qiqc.commands.report.terms import IDENTITY_TERMS, false_positives, read_terms
from qiqc.commands.report.validation import Validation
from qiqc.core.settings import flatten
from qiqc.core.errors import QiqcError
from qiqc.core.files import replacing
from qiqc.pipeline.export import model_of
from qiqc.pipeline.runs import Run
from qiqc.tasks import metrics


def write_page(run: Run, terms: Path | None, out: Path) -> None:
    listed = read_terms(terms) if terms else list(IDENTITY_TERMS)
    valid = Validation(run)
    binary = len(valid.classes) == 2
    if terms and not binary:
        raise QiqcError("--terms gives false-positive rates, which need two classes. Drop the option.")
    members = [
        entry.summary | {"seconds": entry.manifest["seconds"], "settings": entry.manifest["settings"]}
        for entry in run.members
    ]
    ap_interval = metrics.interval(metrics.resampled_average_precision(valid.labels, valid.probabilities))
    embedding = run.word_embedding
    before_training = {entry.key: entry for entry in (run.prepared, *run.embeddings.values())}.values()
    facts = {
        "version": __version__,
        "name": run.name,
        "synthetic": any(
            entry.manifest["files"]["train.csv"] == run.prepared.manifest["inputs"]["train"]
            for entry in run.cache.entries("demo")
        ),
        "trained": run.summary,
        "prepared": run.prepared.summary,
        "embedded": embedding and embedding.summary,
        "scores": run.decided.summary,
        "intervals": run.decided.summary["intervals"] | {"ap": ap_interval},
        "slider": binary and tallies.slider(valid),
        "threshold_charts": tallies.threshold_charts(valid),
        "other_charts": [tallies.calibration_chart(valid), *tallies.learning_charts(members)],
        "folds": tallies.by_fold(valid),
        "lengths": tallies.by_length(valid),
        "confusion": tallies.confusion(valid),
        "terms": binary and false_positives(valid, listed, run.settings.text),
        "settings": _settings(run, members),
        "timings": [(entry.manifest["title"], entry.manifest["seconds"]) for entry in before_training],
        "members": members,
        **_words(run, valid),
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("qiqc.commands.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"thousands": "{:,}".format, "score": "{:.3f}".format, "percent": "{:.1%}".format}
    with replacing(out) as temporary:
        temporary.write_text(templates.get_template("page.html").render(facts), encoding="utf-8")


def _words(run: Run, valid: Validation) -> dict[str, Any]:
    worst, first = words.worst_mistakes(valid), int(valid.folds.min())
    mistakes, phrases = [], []
    for fold in np.union1d(valid.folds[worst], [first]).tolist():
        model = model_of(run, fold)
        mistakes += words.explained(valid, model, worst[valid.folds[worst] == fold])
        phrases += words.key_phrases(valid, model, fold) if fold == first else []
    return {"mistakes": sorted(mistakes, key=lambda row: -row["probability"]), "phrases": phrases}


def _settings(run: Run, members: list[dict[str, Any]]) -> dict[str, Any]:
    """As they were used, with what was derived from the data filled in."""
    settings = flatten(run.settings.model_dump(include={"data", "text", "split"}, exclude_none=True))
    settings |= {"text.max_len": run.prepared.summary["max_len"], "split.folds": run.prepared.summary["folds"]}
    for member in members:
        settings |= {f"{member['model']}: {key}": value for key, value in member["settings"].items() if "." in key}
    return settings
