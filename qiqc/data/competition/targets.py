"""Which of the training table's columns the sample submission asks for, and what they hold."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.competition.candidates import TARGET_NAMES, is_given, label_candidates
from qiqc.data.competition.cells import MOSTLY, are_mostly_distinct, as_number, filled_cells, same_name, style_of
from qiqc.data.competition.names import match_columns
from qiqc.data.competition.sample import Sample
from qiqc.data.places import quoted
from qiqc.data.tables.columns import Columns
from qiqc.data.tables.names import named_like
from qiqc.data.tables.read import Table

MIN_WORDS_OF_FREE_TEXT = 1.5  # on average
USUAL_PLACEHOLDERS = (0, 0.5, 1)  # These say nothing of which column a sample means.


def targets_of_sample(sample: Sample, train: Table, test: Table) -> tuple[str, ...]:
    """The training table's columns that the sample asks for. There are none if it does not single any out."""
    candidates = label_candidates(train, test)
    if not train.has_header:
        return ()
    if len(sample.answers) == 1:
        return _target_of_one_answer(sample, train, test, candidates)

    for names in (candidates, train.names):
        matches = match_columns(sample.answers, names)
        if None not in matches:
            return tuple(name for position, name in enumerate(names) if position in matches)
    for name in candidates:
        classes = list(set(filled_cells(train, name)))
        if len(classes) <= 2 * len(sample.answers) and _most_match(sample.answers, classes):
            return (name,)
    unknown = [answer for answer in sample.answers if not same_name(train.names, answer)]
    if len(unknown) < len(sample.answers):
        raise nothing_predicts(sample, unknown, f"{train.path} has no such column")
    return ()


def nothing_predicts(sample: Sample, columns: Sequence[str], cause: str) -> QiqcError:
    return QiqcError(
        f"{sample.path}, line 1: nothing predicts the column {quoted(columns)}, since {cause}. Check --label-column, "
        "or use files from the same download. To do without the sample, name the test table with --test."
    )


def check_not_free_text(sample: Sample, train: Table, columns: Columns) -> None:
    """Refuse a competition whose answer is a passage, a translation or any other text."""
    for name in columns.label:
        cells = filled_cells(train, name)
        words = [word for cell in cells for word in cell.split()]
        is_list = any(cell.startswith(("[", "{")) for cell in cells[:1])
        if is_list or not are_mostly_distinct(cells) or len(words) < MIN_WORDS_OF_FREE_TEXT * len(cells):
            continue
        # Labels joined by spaces are few words in many combinations, and are not quoted from the text.
        if len(set(words)) > MOSTLY * len(cells) or _is_quoted_from_text(train, name, columns.text):
            raise QiqcError(
                f"{sample.path}, line 1: the column {quoted(sample.answers)} cannot be filled. It asks for free text, "
                f"as in {name!r} of {train.path.name}, and qiqc predicts classes, labels and numbers. If that is the "
                "wrong column, name the target with --label-column. If it holds labels, give --label-separator."
            )


def joins_labels_by_spaces(train: Table, name: str) -> bool:
    """Whether a column holds a few words in many combinations, which is how Kaggle writes several labels."""
    combinations = set(filled_cells(train, name))
    words = {word for cell in combinations for word in cell.split()}
    has_other_separator = any(mark in cell for cell in combinations for mark in ",;|[")
    return len(combinations) >= 2 * len(words) > 0 and not has_other_separator


def wants_numbers(sample: Sample, label_cells: dict[str, pa.ChunkedArray]) -> bool | None:
    """Whether the sample shows that numbers are wanted rather than classes. None if it shows neither."""
    if len(sample.answers) > len(label_cells):  # It has a column for each class.
        return False
    spellings = {cell for cells in label_cells.values() for cell in pc.unique(cells).to_pylist()}
    numbers = {as_number(cell) for cell in spellings} - {None}
    # For two values, or for words, a fraction in the sample is a probability.
    if len(numbers) <= 2 or len(numbers) < MOSTLY * len(spellings):
        return None
    placeholders = sample.answer_cells()
    if style_of(placeholders) in ("decimal", "fraction") and not spellings.issuperset(placeholders):
        return True
    return None


def _target_of_one_answer(sample: Sample, train: Table, test: Table, candidates: list[str]) -> tuple[str, ...]:
    namesake = same_name(train.names, sample.answers[0])
    usual = named_like(candidates, TARGET_NAMES)
    # A sample's "Category" may be named like a column that is given in both tables, and not be that column.
    if namesake and not (usual and is_given(test, namesake)):
        return (namesake,)
    if len(candidates) == 1:
        return (candidates[0],)
    if len(usual) == 1:
        return (usual[0],)
    shown = {cell for cell in sample.answer_cells() if as_number(cell) not in USUAL_PLACEHOLDERS}
    holders = [name for name in candidates if shown and shown <= set(filled_cells(train, name))]
    return tuple(holders) if len(holders) == 1 else ()


def _most_match(answers: Sequence[str], classes: list[str]) -> bool:
    matched = set(match_columns(answers, classes)) - {None}
    return len(matched) > MOSTLY * len(classes)


def _is_quoted_from_text(train: Table, name: str, text_columns: Sequence[str]) -> bool:
    rows = train.sample.to_pylist()
    quotations = sum(any(row[name].strip() in row[text] for text in text_columns) for row in rows)
    return quotations > MOSTLY * len(rows)
