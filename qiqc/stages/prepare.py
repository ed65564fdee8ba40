"""From tables to tokens, targets and folds, and a plan for filling the sample submission."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings, MetricName, SplitSettings, TextSettings
from qiqc.data.contents import Contents, read_contents
from qiqc.data.corpus import RESERVED, UNKNOWN, Corpus
from qiqc.data.groups import join_groups, number_groups, number_texts
from qiqc.data.places import quoted
from qiqc.data.split import Relations, Split, check_split, split_as_given, split_training_table
from qiqc.data.tables.columns import Columns
from qiqc.data.text import TextRules, encode
from qiqc.stages.artifacts.prepared import (
    DatasetFacts,
    DatasetInfo,
    PrepareSummary,
    RowArrays,
    digest_validation,
    save_dataset,
    save_submission_rows,
)

# By default a network reads enough tokens for this share of the texts. One freak should not lengthen every batch.
TEXTS_READ_WHOLE = 0.995
LENGTH_STEP = 16
MIN_DEFAULT_LENGTH = 64
MAX_DEFAULT_LENGTH = 512


def prepare(
    paths: dict[str, Path],
    data: DataSettings,
    text: TextSettings,
    split: SplitSettings,
    metric: MetricName | None,
    out: Path,
) -> PrepareSummary:
    """Write the folder that `Dataset` reads.

    Args:
        paths: The tables, as `Inputs.tables` gives them.
        data: How to read them.
        text: How to tokenise their texts.
        split: How to choose the validation rows.
        metric: The user's metric. It matters only as a hint at whether the targets are classes or numbers.
        out: An empty folder to write to.
    """
    check_split(paths, split)
    contents = read_contents(paths, data, metric)
    targets = contents.targets
    train = contents.spans["train"]
    columns = contents.layout.columns["train"]
    rules = TextRules(level=text.level, lowercase=text.lowercase, fields=len(columns.text))

    with ThreadPoolExecutor(1) as pool:  # Arrow works outside Python's lock, so the two overlap.
        numbering = pool.submit(number_texts, contents.table["text"], rules.fields)
        corpus = encode(contents.table["text"], rules)
        text_numbers = numbering.result()
    is_empty = _is_empty(corpus, rules)
    if is_empty[train].all():
        raise QiqcError(f"{paths['train']}: column {quoted(columns.text)} is empty. Check --text-column.")

    relations = _relations(contents, text_numbers, corpus)
    chosen = _split(contents, relations, split, paths)
    arrays = RowArrays(targets.values, targets.labelled, targets.weights, chosen.folds, relations.groups, text_numbers)
    validated = contents.spans.get("valid", train)
    facts = DatasetFacts(
        task=targets.task.as_json(),
        classes=targets.task.labels,
        digits=targets.task.digits,
        spans={name: (span.start, span.stop) for name, span in contents.spans.items()},
        folds=chosen.count,
        max_len=text.max_len or _default_max_len(corpus.lengths[train]),
        columns={name: _names_by_role(found) for name, found in contents.layout.columns.items()},
        validation_digest=digest_validation(
            contents.table["text"], targets.values, targets.labelled, chosen.folds, validated
        ),
        has_sample=contents.form is not None,
    )
    info = DatasetInfo(
        **dict(facts), rules=rules, training_columns=columns, integer_ids=contents.integer_ids, form=contents.form
    )
    save_dataset(out, info, contents.table, corpus, arrays)
    if contents.submission:
        save_submission_rows(out, contents.submission.order, contents.submission.copies)

    class_rows = targets.task.counts(targets.values[train][targets.labelled[train]])
    return PrepareSummary(
        **dict(facts),
        rows={name: span.stop - span.start for name, span in contents.spans.items()},
        class_rows=class_rows,
        words=len(corpus.words) - len(RESERVED) - (rules.fields > 1),
        cut=int((corpus.lengths > facts.max_len).sum()),
        empty=int(is_empty.sum()),
        task_line=targets.task.describe(class_rows),
        unlabelled_rows=int((~targets.labelled[train]).sum()),
        notices=contents.notices + chosen.notices,
    )


def check_tables(paths: dict[str, Path], data: DataSettings) -> None:
    """Raise whatever `prepare` would about the tables in `paths`, their targets or the sample. Nothing is written."""
    read_contents(paths, data, metric=None)


def _is_empty(corpus: Corpus, rules: TextRules) -> np.ndarray:
    """bool [texts]. An empty text is one unknown token, or nothing but the separators of its fields."""
    if rules.fields > 1:
        return corpus.lengths < rules.fields
    return corpus.tokens[corpus.offsets[:-1]] == UNKNOWN


def _relations(contents: Contents, text_numbers: np.ndarray, corpus: Corpus) -> Relations:
    if contents.group_cells is None:
        return Relations(text_numbers, text_numbers, has_group_column=False)
    split_rows = contents.spans.get("valid", contents.spans["train"])
    groups = join_groups(number_groups(contents.group_cells), text_numbers, corpus.lengths, split_rows)
    return Relations(groups, text_numbers, has_group_column=True)


def _split(contents: Contents, relations: Relations, settings: SplitSettings, paths: dict[str, Path]) -> Split:
    train = contents.spans["train"]
    if "valid" in contents.spans:
        return split_as_given(contents.targets, relations, train, contents.spans["valid"], paths["valid"])
    return split_training_table(contents.targets, relations, train, settings, paths["train"])


def _default_max_len(lengths: np.ndarray) -> int:
    rounded_up = LENGTH_STEP * math.ceil(np.quantile(lengths, TEXTS_READ_WHOLE) / LENGTH_STEP)
    return min(max(rounded_up, MIN_DEFAULT_LENGTH), MAX_DEFAULT_LENGTH)


def _names_by_role(columns: Columns) -> dict[str, str | list[str]]:
    """A role with one column has its name, and a role with several has a list."""
    names: dict[str, str | list[str]] = {}
    for role, several in ("text", columns.text), ("label", columns.label):
        if several:
            names[role] = several[0] if len(several) == 1 else list(several)
    for role, name in ("id", columns.id), ("group", columns.group), ("weight", columns.weight):
        if name is not None:
            names[role] = name
    return names
