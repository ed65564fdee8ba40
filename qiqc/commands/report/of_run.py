"""Gather what a page is made from out of a trained run."""

import functools

from qiqc.commands.report.blocks import counted
from qiqc.commands.report.facts import Heading, ScoredRows, Step, Training
from qiqc.core.config import flatten
from qiqc.core.records import Json
from qiqc.pipeline.choices import Decision, name_of
from qiqc.pipeline.export import model_of
from qiqc.pipeline.runs import Run, trained_member
from qiqc.stages.artifacts.embedded import EmbedSummary

DATA_SECTIONS = ("data", "text", "split")


def validation_rows(run: Run, decision: Decision) -> ScoredRows:
    dataset = run.dataset
    out_of_fold = run.blended.out_of_fold
    rows = out_of_fold.rows
    return ScoredRows(
        task=dataset.task,
        rules=dataset.rules,
        text_columns=dataset.columns.text,
        texts=dataset.table["text"].take(rows),
        corpus=dataset.corpus.take(rows),
        ids=dataset.ids(rows),
        has_ids=dataset.columns.id is not None,
        lines=dataset.table["line"].take(rows),
        targets=out_of_fold.targets,
        estimates=out_of_fold.estimates,
        rule=decision.rule,
        scores=decision.scores,
        folds=out_of_fold.folds,
        # A model may be large, so only the last one is kept.
        model_of_fold=functools.lru_cache(maxsize=1)(functools.partial(model_of, run, decision)),
    )


def heading_of(run: Run) -> Heading:
    warnings = []
    if run.cut_short:
        warnings.append("A time budget cut this run short. With more time, the same command would train it in full.")
    provenance = (
        f"Scored on {counted(run.summary.validation_rows, 'validation row')}. No member scored a row that it trained "
        "on, but these rows chose the epoch, the blend and the rule. qiqc evaluate scores an export on new rows."
    )
    if _is_demo(run):
        provenance += " This is synthetic demo data."
    return Heading(" + ".join(run.summary.models), f"run {name_of(run)}", provenance, tuple(warnings))


def _is_demo(run: Run) -> bool:
    trained_on = run.prepared.manifest.inputs["train"]
    return any(trained_on in demo.manifest.files.values() for demo in run.cache.entries("demo"))


def training_of(run: Run) -> Training:
    members = [trained_member(entry).summary for entry in run.member_entries]
    steps = [Step(entry.manifest.title, entry.manifest.seconds) for entry in (run.prepared, *run.embeddings.values())]
    for member, entry in zip(members, run.member_entries, strict=True):
        steps.append(Step(member.title, entry.manifest.seconds, member.rows_per_second))
    embedded = run.embeddings.get("vectors")
    vectors = EmbedSummary.model_validate(embedded.manifest.summary) if embedded else None
    return Training(members, vectors, _settings(run), steps)


def _settings(run: Run) -> Json:
    dataset = run.dataset
    settings: Json = {f"{table} rows": end - start for table, (start, end) in dataset.info.spans.items()}
    chosen = flatten({section: run.summary.settings[section] for section in DATA_SECTIONS})
    settings |= {key: value for key, value in chosen.items() if value not in (None, [])}
    settings["data.text_column"] = ", ".join(dataset.columns.text)
    settings["data.label_column"] = ", ".join(dataset.columns.label)
    settings["text.max_len"] = dataset.max_len
    settings["split.folds"] = dataset.folds
    for entry in run.member_entries:
        model = trained_member(entry).summary.model
        # A member's other keys, such as its fold, are not settings.
        settings |= {f"{model}: {key}": value for key, value in entry.manifest.settings.items() if "." in key}
    return settings
