"""The `suggest` command: from a trained run and unlabelled rows to a table for a person to fill in."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from qiqc.commands.suggest import rounds
from qiqc.commands.suggest.picking import pick
from qiqc.commands.suggest.pool import Pool, candidates, read_pool
from qiqc.commands.suggest.sheet import build_sheet, write_sheet
from qiqc.commands.trained import open_run
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs, no_more_readable_than, open_descriptor
from qiqc.core.progress import bar
from qiqc.core.records import Record
from qiqc.core.settings import DataSettings
from qiqc.data.roles import LABELLED_TABLES, role_of
from qiqc.data.tables.write import check_output_name
from qiqc.inference.model import BLOCK_TEXTS, Model
from qiqc.pipeline.choices import name_of, read_choice
from qiqc.pipeline.export import model_of
from qiqc.pipeline.runs import Run
from qiqc.pipeline.staleness import changed_tables

MAX_ESTIMATES = 50_000_000  # rows times outputs. Of a larger pool, a random part is scored.
SEED = 0


class SuggestResult(Record):
    run: str
    name: str  # the run's --name, or else its id
    out: Path
    rows: int
    source: Path  # the table that they come from
    candidates: int  # its distinct texts that have no label anywhere
    label_columns: list[str]
    guess_column: str
    guessed: dict[str, int]  # how many of the rows the model gives each label, commonest first
    next_command: str
    notices: list[str]


def suggest(
    rows: int,
    work: Path,
    *,
    out: Path | None = None,
    unlabelled: Path | None = None,
    reading: DataSettings | None = None,
    run_name: str | None = None,
) -> SuggestResult:
    """Write the rows that are most worth labelling, best first. Nothing is trained.

    Args:
        rows: How many to write.
        work: The folder of artifacts.
        out: The table to write. By default it is next.csv or, if that is in use, next-2.csv and so on.
        unlabelled: The table to choose from. By default it is the training table.
        reading: How to read `unlabelled`.
        run_name: The run to ask. By default it is the current one.
    """
    if rows < 1:
        raise QiqcError(f"--rows {rows}: give 1 or more.")
    reading = reading or DataSettings()
    if reading != DataSettings() and not unlabelled:
        raise QiqcError("The options for columns and formats describe --unlabelled FILE. Name it, or drop them.")
    with open_run(work, run_name) as opened:
        run = opened.run
        dataset = run.dataset
        sheets = rounds.earlier_sheets(run)
        out = rounds.choose_output(out, run, sheets)
        check_outputs({"--out": out}, [*opened.inputs, *filter(None, [unlabelled])])
        check_output_name(out)

        edited = [path for path in sheets if not rounds.is_untouched(path, run, sheets)]
        labelled, filled_sheets, notices = _labelled_so_far(run, edited)
        pool, positions = _find_candidates(run, unlabelled, reading, labelled)
        model = model_of(run, opened.decision)
        chosen, estimates = _choose(model, run, pool, positions, rows)
        predicted = dataset.task.decide(model.rule, estimates)
        sheet = build_sheet(pool, chosen, predicted, dataset)
        with no_more_readable_than([pool.table.path]):
            guarded = write_sheet(sheet, out, run.settings.data, dataset)
        if out.is_file() and open_descriptor(out) is None:
            rounds.remember_sheet(run, out)

        if len(chosen) < rows:
            notices.append(f"That is fewer than --rows {rows}, since no other text is left without a label.")
        if guarded:
            notices.append(f"{guarded:,} cell(s) got a leading apostrophe, so that a spreadsheet will not run them.")
        extra = {path.resolve(): path for path in (*rounds.extra_tables(run), *filled_sheets, out)}
        counts = Counter(dict(zip(dataset.task.labels, dataset.task.counts(predicted), strict=True)))
        return SuggestResult(
            run=run.name,
            name=name_of(run),
            out=out,
            rows=len(chosen),
            source=pool.table.path,
            candidates=len(positions),
            label_columns=sheet.label_columns,
            guess_column=sheet.guess_column,
            guessed=dict((+counts).most_common()) if dataset.task.has_probabilities else {},
            next_command=rounds.next_command(run, list(extra.values())),
            notices=[*opened.used.notices, *notices, *sheet.notices],
        )


def _labelled_so_far(run: Run, edited_sheets: list[Path]) -> tuple[list[pa.ChunkedArray], list[Path], list[str]]:
    """The texts that have a label, in the run or in its files since; the sheets that hold any; and notices."""
    dataset = run.dataset
    tables = {name: path for name, path in read_choice(run).tables.items() if role_of(name) in LABELLED_TABLES}
    trained_on = {path.resolve() for path in tables.values()}
    new_sheets = [path for path in edited_sheets if path not in trained_on]
    texts = [dataset.table["text"].filter(dataset.labelled)]
    filled = []
    notices = []
    for path in *changed_tables(run, tables), *new_sheets:
        try:
            texts.append(read_pool(path, run.settings.data, dataset, for_training=True).labelled_texts())
        except QiqcError as error:
            notices.append(f"Any new labels in {path.name} were not seen: {error}")
            continue
        if path in new_sheets and len(texts[-1]):
            filled.append(path)
            notices.append(f"This run has not learnt from the {len(texts[-1]):,} label(s) in {path.name}.")
    return texts, filled, notices


def _find_candidates(
    run: Run, unlabelled: Path | None, reading: DataSettings, labelled: list[pa.ChunkedArray]
) -> tuple[Pool, np.ndarray]:
    """The first table that has texts to label, and their positions in it."""
    tables = read_choice(run).tables
    own = {name: tables[name] for name in ("train", "unlabelled") if name in tables}
    sources = {"unlabelled": unlabelled} if unlabelled else own
    for name, path in sources.items():
        pool = read_pool(path, reading if unlabelled else run.settings.data, run.dataset, for_training=name == "train")
        positions = candidates(pool.texts, [*labelled, pool.labelled_texts()], len(pool.columns.text))
        if len(positions):
            return pool, positions
    raise QiqcError(
        f"Every text in {' and '.join(map(str, sources.values()))} has a label already. "
        "Name a table of other texts with --unlabelled FILE."
    )


def _choose(model: Model, run: Run, pool: Pool, positions: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The chosen ones of `positions`, best first, and their estimates."""
    task = model.task
    most = max(rows, MAX_ESTIMATES // task.outputs)
    if len(positions) > most:
        positions = np.sort(np.random.default_rng(SEED).choice(positions, most, replace=False))
    texts = pool.texts.take(positions)
    estimates = np.empty((len(texts), task.outputs), np.float32)
    with bar("suggest", len(texts), " rows") as progress:
        for start in range(0, len(texts), BLOCK_TEXTS):
            block = texts[start : start + BLOCK_TEXTS]
            estimates[start : start + len(block)] = task.link(model.logits(block))
            progress.update(len(block))
    dataset = run.dataset
    counts = task.counts(dataset.targets[dataset.labelled])
    picked = pick(task, estimates, texts, np.array(counts), rows)
    return positions[picked], estimates[picked]
