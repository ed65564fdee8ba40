"""Find the text and label columns that the user did not name: by their usual names, and then by what they hold."""

from collections.abc import Sequence

import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.tables.contents import NEARLY_ALL, SENTENCE_WORDS, Contents
from qiqc.data.tables.names import (
    BOOKKEEPING_WORDS,
    NOT_TEXT_WORDS,
    USUAL_LABEL,
    USUAL_TEXT,
    best_named,
    has_word,
    listed,
    named_like,
)
from qiqc.data.tables.table import Table

# These usual names are also the names of single labels, which may be one of several.
NAMES_OF_ONE_LABEL = ("toxic", "spam")
# A second text column must be more than a person's name or a place, and mostly filled in.
MIN_WORDS_OF_FURTHER_TEXT = 2.8
MIN_FILLED_SHARE = 0.3
MAX_LABELS_PER_TEXT = 0.25  # of distinct values
RARE_SEPARATORS = ("|||", "_!_", "@", "^", "~", "::", "#")


def contents_of(table: Table, names: Sequence[str]) -> dict[str, Contents]:
    return {name: Contents(table.sample[name].to_pylist()) for name in names}


def guess_texts(table: Table, candidates: Sequence[str], cannot_be_labels: bool = False) -> list[str]:
    """Every candidate that holds free text, in the table's order.

    Args:
        table: The opened table.
        candidates: The columns to choose from.
        cannot_be_labels: Whether it is known that no candidate is a label or gives one away. Then short or
            repeated phrases, such as search terms, are texts too.
    """
    contents = contents_of(table, candidates)
    usual = named_like(candidates, [name for group in USUAL_TEXT for name in group])
    others = [
        name
        for name in candidates
        if name not in usual
        and name not in table.list_columns
        and not has_word(name, BOOKKEEPING_WORDS)
        and contents[name].filled_share >= MIN_FILLED_SHARE
    ]
    free = [name for name in others if contents[name].is_free_text]
    sentences = [
        name
        for name in free
        if contents[name].mean_words >= MIN_WORDS_OF_FURTHER_TEXT and not has_word(name, NOT_TEXT_WORDS)
    ]
    chosen = [name for name in usual if contents[name].is_free_text] + sentences
    if cannot_be_labels:
        chosen += [name for name in (*usual, *others) if _describes_the_row(name, contents[name])]
    if not chosen and (cannot_be_labels or not free):
        chosen = _lists_of_texts(contents)
    best = best_named(usual, USUAL_TEXT)
    # A usual name is overruled only if it plainly holds no text while another column does.
    if not chosen:
        chosen = best[:1]
    elif not set(best) & set(chosen):
        chosen += [name for name in best[:1] if not (contents[name].is_numbers or contents[name].is_few_values)]
    if not chosen:
        varied = [name for name in others if not (contents[name].is_numbers or contents[name].is_few_values)]
        chosen = free or varied or (list(candidates) if len(table.names) == 1 else [])
        if len(chosen) > 1:
            raise ambiguous(table, "text", chosen)
    return [name for name in candidates if name in chosen]


def unread_texts(table: Table, candidates: Sequence[str]) -> list[str]:
    """The candidates that hold free text, whatever their names. The user is told that they were left out."""
    contents = contents_of(table, candidates)
    return [name for name in candidates if contents[name].is_free_text and not has_word(name, BOOKKEEPING_WORDS)]


def _describes_the_row(name: str, column: Contents) -> bool:
    """A product's name is a text and a person's is not. Only their lengths tell them apart."""
    is_long_name = has_word(name, "name") and column.mean_words >= SENTENCE_WORDS
    return column.is_phrases and len(column.counts) > 1 and (is_long_name or not has_word(name, NOT_TEXT_WORDS))


def _lists_of_texts(contents: dict[str, Contents]) -> list[str]:
    """The columns of varied lists of strings. Lists of labels are left out by their name or because they repeat."""
    labels = named_like(contents, [name for group in USUAL_LABEL for name in group])
    lists = [name for name, column in contents.items() if column.is_lists_of_texts and not column.is_few_values]
    return [name for name in lists if name not in labels and not has_word(name, NOT_TEXT_WORDS)]


def guess_labels(table: Table, candidates: Sequence[str]) -> list[str]:
    """The one candidate that can be the label, or several that are all 0 or 1."""
    contents = contents_of(table, candidates)
    possible = [name for name in candidates if contents[name].cells and not has_word(name, BOOKKEEPING_WORDS)]
    possible = [name for name in possible if not contents[name].is_dates]
    flags = [name for name in possible if contents[name].is_flags]
    usual = best_named(candidates, USUAL_LABEL)
    if len(flags) > 1 and usual and set(usual) <= set(named_like(flags, NAMES_OF_ONE_LABEL)):
        return flags
    if len(usual) > 1:
        raise ambiguous(table, "label", usual)
    if usual:
        if usual[0] in flags and len(flags) > 1:
            flags.remove(usual[0])
            table.note(f"the label is {usual[0]!r} alone. To learn {listed(flags)} too, repeat --label-column.")
        return usual

    few_values = [name for name in possible if contents[name].is_few_values or name in flags]
    numbers = [name for name in possible if contents[name].is_numbers and name not in few_values]
    measures = [name for name in numbers if not _looks_like_ids(contents[name])]
    choices = few_values + measures
    if len(choices) > 1:
        varying = _varying(table, {name: contents[name] for name in choices})
        # A rare label may never occur in a small table, and is still one of the labels.
        if len(set(flags) & set(varying)) > 1 and (len(flags) > 2 or set(varying) <= set(flags)):
            return flags
        choices = varying
    if not choices and len(table.names) == 2:
        choices = [name for name in possible if _could_be_only_label(contents[name])]
    if len(choices) > 1:
        raise ambiguous(table, "label", [name for name in candidates if name in choices])
    return choices


def label_of_two(table: Table, candidates: Sequence[str]) -> list[str]:
    """Of only two columns one must be the label. It is the one that repeats far more, even if it has sentences."""
    if len(candidates) != 2:
        return []
    contents = contents_of(table, candidates)
    fewer, more = sorted(candidates, key=lambda name: len(contents[name].counts))
    repeats = len(contents[fewer].counts) <= MAX_LABELS_PER_TEXT * len(contents[more].counts)
    return [fewer] if repeats and contents[more].is_free_text else []


def _looks_like_ids(column: Contents) -> bool:
    """Ids are whole numbers that seldom repeat."""
    return all(cell.removesuffix(".0").isdigit() for cell in column.cells) and len(column.counts) > NEARLY_ALL * len(
        column.cells
    )


def _could_be_only_label(column: Contents) -> bool:
    """Beside a text, the only other column is the label, unless it is a second text or could be the rows' ids."""
    if column.is_free_text:
        return len(column.counts) <= MAX_LABELS_PER_TEXT * len(column.cells)
    if not column.is_distinct:
        return True
    counts_up = column.cells == sorted(column.cells, key=lambda cell: (len(cell), cell))
    return column.is_numbers and not counts_up


def _varying(table: Table, contents: dict[str, Contents]) -> list[str]:
    """The columns with more than one value. A table sorted by its label shows only one in its first rows."""
    constant = {name: column.cells[0] for name, column in contents.items() if len(column.counts) == 1}
    for block in table.blocks(list(constant)) if constant else ():
        for name, value in list(constant.items()):
            if {cell.strip() for cell in pc.unique(block[name]).to_pylist()} - {value, ""}:
                del constant[name]
        if not constant:
            break
    return [name for name in contents if name not in constant]


def ambiguous(table: Table, role: str, names: Sequence[str]) -> QiqcError:
    """The error for several columns that could each have a role."""
    line, cells = table.first_row
    which = " and ".join(map(repr, names)) if table.has_header else f"columns {' and '.join(names)}"
    return QiqcError(
        f"{table.path}, line {line}: {which} could each be the {role} column, among {listed(cells)}. "
        f"Choose with --{role}-column, by name or by number from 1. Repeat it to use several."
    )


def missing(table: Table, role: str, name: str | None = None) -> QiqcError:
    """The error for a column that is not there. `name` is what the user called it."""
    line, cells = table.first_row
    remedy = f"Name it with --{role}-column, or give its number from 1."
    if not table.has_header:
        remedy = f"Give its number from 1 with --{role}-column, or pass --header if that line is a header."
    if len(table.names) == 1:
        texts = table.sample.column(0).to_pylist()
        marks = [mark for mark in RARE_SEPARATORS if texts and all(mark in text for text in texts)]
        example = f"--separator '{marks[0]}'" if marks else "--separator space, for a label and then its text"
        remedy += f" Only one column was found. If there are more, say what separates them, as in {example}."
    wanted = f" {name!r}" if name else ""
    return QiqcError(f"{table.path}, line {line}: no {role} column{wanted} among {listed(cells)}. {remedy}")
