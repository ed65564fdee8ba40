"""Compare the training table with the test table. Texts are in both, and targets in the first alone."""

from qiqc.data.competition.cells import filled_cells, same_name
from qiqc.data.tables.contents import NEARLY_ALL, Contents
from qiqc.data.tables.names import BOOKKEEPING_WORDS, USUAL_LABEL, USUAL_TEXT, best_named, has_word, named_like, plain
from qiqc.data.tables.read import Table

TARGET_NAMES = USUAL_LABEL[0]


def is_given(test: Table, name: str) -> bool:
    """Whether the test table has this column, and more in it than blanks or one placeholder."""
    column = same_name(test.names, name)
    if column is None:
        return False
    cells = test.sample[column].to_pylist()
    return len(set(cells)) > 1 or (len(cells) == 1 and bool(cells[0].strip()))


def text_candidates(train: Table, test: Table) -> list[str] | None:
    """The columns that are filled in both tables. None if they share no text, since each names it in its own way."""
    if not _can_be_compared(train, test):
        return None
    shared = [name for name in train.names if _is_filled(test, name)]
    columns = [_contents(train, name) for name in shared]
    has_text = best_named(shared, USUAL_TEXT) or any(each.is_free_text or each.is_lists_of_texts for each in columns)
    return shared if has_text else None


def label_candidates(train: Table, test: Table) -> list[str]:
    """The columns that the test table lacks. There are none if that tells nothing, as when it has labels too."""
    usual_targets = [name for name in named_like(train.names, TARGET_NAMES) if not _contents(train, name).is_free_text]
    if not _can_be_compared(train, test) or any(is_given(test, name) for name in usual_targets):
        return []
    lacking = [name for name in train.names if _is_withheld(name, train, test) and not _keeps_the_books(name)]
    if text_candidates(train, test) is None:
        return [name for name in lacking if not _contents(train, name).is_free_text]
    return lacking


def leading_ids(table: Table) -> str | None:
    """The table's first column, if it is named and filled like ids, as `PhraseId` or `test_id` is."""
    first = table.names[0]
    return first if has_word(first, "id") and _contents(table, first).is_distinct else None


def _can_be_compared(train: Table, test: Table) -> bool:
    """Without a header, a column's name is its number, which shifts where the label is left out."""
    return train.has_header and test.has_header


def _is_withheld(name: str, train: Table, test: Table) -> bool:
    """A test table may keep the target's column, and leave it blank or fill it with one placeholder."""
    if not same_name(test.names, name):
        return True
    if is_given(test, name):
        return False
    was_emptied = not _is_filled(test, name) and _contents(train, name).filled_share >= NEARLY_ALL
    return was_emptied or bool(best_named([name], USUAL_LABEL))


def _keeps_the_books(name: str) -> bool:
    is_unnamed = not plain(name).strip("0123456789")
    return has_word(name, BOOKKEEPING_WORDS) or is_unnamed


def _is_filled(table: Table, name: str) -> bool:
    column = same_name(table.names, name)
    return column is not None and bool(filled_cells(table, column))


def _contents(table: Table, name: str) -> Contents:
    return Contents(table.sample[name].to_pylist())
