"""Choose a table's columns: as the user named them, as the training table had them, or by a guess."""

from collections.abc import Sequence

from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.core.settings import DataSettings
from qiqc.data.tables.guess import (
    ambiguous,
    contents_of,
    guess_labels,
    guess_texts,
    label_of_two,
    missing,
    unread_texts,
)
from qiqc.data.tables.names import USUAL_ID, USUAL_LABEL, USUAL_TEXT, best_named, listed, named_like, plain
from qiqc.data.tables.table import Table

__all__ = ["Columns", "choose_columns", "find_column", "plain"]


class Columns(Record):
    """The columns that are read, as the table spells them. Without a header they are numbers from 1."""

    text: tuple[str, ...]
    label: tuple[str, ...] = ()
    id: str | None = None
    group: str | None = None
    weight: str | None = None

    def names(self) -> list[str]:
        return [*self.text, *self.label, *filter(None, [self.id, self.group, self.weight])]


def find_column(table: Table, name_or_number: str) -> str | None:
    """The table's spelling of a column that is given by name, or by its number from 1."""
    if name_or_number in table.names:
        return name_or_number
    spellings = named_like(table.names, [name_or_number])
    if len(spellings) > 1:
        raise QiqcError(f"{table.path}: {listed(spellings)} could each be {name_or_number!r}. Give its number from 1.")
    if spellings:
        return spellings[0]
    by_number = {str(number): name for number, name in enumerate(table.names, 1)}
    return by_number.get(name_or_number)


def choose_columns(
    table: Table,
    settings: DataSettings,
    labelled: bool,
    known: Columns | None = None,
    label_candidates: Sequence[str] | None = None,
    text_candidates: Sequence[str] | None = None,
) -> Columns:
    """Choose the columns to read, and add a notice to the table for each choice that is not obvious.

    Args:
        table: The opened table.
        settings: The columns that the user named.
        labelled: Whether the table must have labels.
        known: The training table's columns, when this is another table.
        label_candidates: The only columns that may be guessed to be labels.
        text_candidates: The only columns that may be guessed to be texts.
    """
    if not table.has_header:
        # Candidates come from comparing two tables' names, and a number does not name the same column in both.
        label_candidates = None
        text_candidates = None
    known_columns = known or Columns(text=())
    text = _given(table, "text", settings.text_column, known_columns.text, known_columns)
    label = _given(table, "label", settings.label_column, known_columns.label, known_columns) if labelled else []
    id_column = _optional(table, "id", settings.id_column, known_columns.id, required=not (known and labelled))
    group = _optional(table, "group", settings.group_column, known_columns.group, required=known is None)
    weight = _optional(table, "weight", settings.weight_column, known_columns.weight, required=known is None)
    if set(text) & set(label):
        raise QiqcError(
            f"{table.path}: the text and the label are the same column. Check --text-column and --label-column."
        )
    if known and not table.has_header and id_column in text:
        raise QiqcError(
            f"{table.path}: column {id_column} holds the text here, and cannot be the id. Give the tables headers."
        )

    def unused(candidates: Sequence[str] | None) -> list[str]:
        names = table.names if candidates is None else named_like(table.names, candidates)
        return [name for name in names if name not in (*text, *label, id_column, weight)]

    if id_column is None:
        id_column = next(iter(best_named(unused(None), USUAL_ID)), None)
    if not text:
        reserved = [group, *named_like(table.names, known_columns.label)]
        if not label:
            reserved += best_named(unused(label_candidates), USUAL_LABEL)
        if labelled and not label and not label_candidates:
            reserved += label_of_two(table, unused(None))
        candidates = [name for name in unused(text_candidates) if name not in reserved]
        labels_are_withheld = bool(text_candidates and label_candidates and set(label) <= set(label_candidates))
        text = _guessed_texts(table, candidates, known, labels_are_withheld)
        if not known and (unread := unread_texts(table, [name for name in candidates if name not in text])):
            table.note(f"the words in {_spelt(table, unread)} are not read. Repeat --text-column to add them.")
    if labelled and not label:
        candidates = [name for name in unused(label_candidates) if name != group]
        label = candidates if label_candidates and len(candidates) == 1 else _guessed_labels(table, candidates)

    if known:
        _check_count(table, "text", text, known.text)
        if labelled and known.label:
            _check_count(table, "label", label, known.label)
    _check_lists(table, text, label)
    return Columns(text=tuple(text), label=tuple(label), id=id_column, group=group, weight=weight)


def _given(table: Table, role: str, named: Sequence[str], in_training: Sequence[str], known: Columns) -> list[str]:
    """The columns that the user named, or else those of the training table. Empty if they must be guessed."""
    as_in_training = _as_in_training(table, in_training, known)
    if not named:
        return as_in_training
    found = [find_column(table, name) for name in named]
    # The options apply to every table of a run, and a column's number shifts where a table lacks the labels.
    by_number = all(name.isdigit() for name in named)
    if as_in_training and by_number and (table.has_header or tuple(named) == tuple(in_training)):
        if found != as_in_training:
            table.note(f"the {role} is in {_spelt(table, as_in_training)}, as in the training table.")
        return as_in_training
    if None in found and in_training and (len(table.names) == 1 or (by_number and table.has_header)):
        return []
    for name, column in zip(named, found, strict=True):
        if column is None:
            raise missing(table, role, name)
    return list(dict.fromkeys(filter(None, found)))


def _as_in_training(table: Table, names: Sequence[str], known: Columns) -> list[str]:
    """This table's columns for some of the training table's, or none if any is absent."""
    if table.has_header:
        found = [[name] if name in table.names else named_like(table.names, [name]) for name in names]
        return [spellings[0] for spellings in found] if all(found) else []
    if not names or not all(name.isdecimal() for name in known.names()):
        return []
    numbers = [int(name) for name in names]
    without_labels = [number - sum(int(label) < number for label in known.label) for number in numbers]
    for attempt in numbers, without_labels:
        columns = [str(number) for number in attempt]
        if not set(columns) <= set(table.names):
            continue
        if names != known.text or all(column.is_free_text for column in contents_of(table, columns).values()):
            return columns
    return []


def _optional(table: Table, role: str, named: str | None, in_training: str | None, required: bool) -> str | None:
    if named is None or (named.isdigit() and in_training and table.has_header):
        as_in_training = named_like(table.names, [in_training]) if in_training and table.has_header else []
        if as_in_training or named is None:
            return next(iter(as_in_training), None)
    if named.lower() == "none" and named not in table.names:
        return None
    found = find_column(table, named)
    if found is None and required:
        raise missing(table, role, named)
    return found


def _guessed_texts(table: Table, candidates: Sequence[str], known: Columns | None, cannot_be_labels: bool) -> list[str]:
    names = guess_texts(table, candidates, cannot_be_labels)
    if not names:
        raise missing(table, "text")
    if known and len(known.text) == 1 and len(names) > 1:
        plainly_named = named_like(names, USUAL_TEXT[0])
        if len(plainly_named) != 1:
            raise ambiguous(table, "text", names)
        table.note(f"the text is in {_spelt(table, plainly_named)} alone, since the model reads one column.")
        return plainly_named
    if len(table.names) > 1 and (len(names) > 1 or not best_named(names, USUAL_TEXT)):
        table.note(f"the text is in {_spelt(table, names)}. --text-column chooses otherwise.")
    return names


def _guessed_labels(table: Table, candidates: Sequence[str]) -> list[str]:
    names = guess_labels(table, candidates)
    if not names:
        raise missing(table, "label")
    if len(names) > 1 or not best_named(names, USUAL_LABEL):
        subject = "the labels are" if len(names) > 1 else "the label is"
        table.note(f"{subject} in {_spelt(table, names)}. --label-column chooses otherwise.")
    return names


def _check_lists(table: Table, text: Sequence[str], label: Sequence[str]) -> None:
    """A list of strings can be a text. A list of records cannot, nor a list of words that each have a label."""
    lists = contents_of(table, [name for name in (*text, *label) if name in table.list_columns])
    for name in [name for name in text if name in lists and lists[name].is_lists]:
        if not lists[name].is_lists_of_texts:
            raise QiqcError(f"{table.path}: column {name!r} holds records, not texts. Check --text-column.")
        for tags in [tags for tags in label if tags in lists and lists[tags].list_lengths == lists[name].list_lengths]:
            if max(lists[tags].list_lengths) > 1:
                raise QiqcError(
                    f"{table.path}: {tags!r} has a label for each item of {name!r}, and qiqc labels whole texts. "
                    "Check --label-column."
                )


def _check_count(table: Table, role: str, names: Sequence[str], in_training: Sequence[str]) -> None:
    if in_training and len(names) != len(in_training):
        raise QiqcError(
            f"{table.path}: the training table had {len(in_training)} {role} column(s) ({listed(in_training)}), and "
            f"this one has {len(names)} ({listed(names)}) among {listed(table.first_row[1])}. "
            f"Give --{role}-column once for each, or train again on the columns that both tables have."
        )


def _spelt(table: Table, names: Sequence[str]) -> str:
    noun = "columns" if len(names) > 1 else "column"
    return f"{noun} {listed(names) if table.has_header else ', '.join(names)}"
