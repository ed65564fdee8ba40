"""Open the tables, and give their columns roles. The test table and the sample submission help to decide."""

from dataclasses import dataclass
from pathlib import Path

from qiqc.core.settings import DataSettings
from qiqc.data.competition.candidates import label_candidates, leading_ids, text_candidates
from qiqc.data.competition.cells import holds_free_text, same_name
from qiqc.data.competition.group_column import find_group_column
from qiqc.data.competition.sample import Sample, open_sample
from qiqc.data.competition.targets import check_not_free_text, joins_labels_by_spaces, targets_of_sample
from qiqc.data.places import quoted
from qiqc.data.roles import LABELLED_TABLES, SAMPLE, TABLES, role_of
from qiqc.data.tables.columns import Columns, choose_columns
from qiqc.data.tables.read import Table, open_table


@dataclass(frozen=True)
class Layout:
    tables: dict[str, Table]  # by name, in the order of TABLES
    columns: dict[str, Columns]  # for each table
    sample: Sample | None
    settings: DataSettings  # the user's, and what the sample adds to them
    notices: list[str]


def find_layout(paths: dict[str, Path], settings: DataSettings) -> Layout:
    """Decide what to read from each table. Whatever `settings` name is taken as it is."""
    train = open_table(paths["train"], settings)
    tables = {"train": train}
    sample = None
    notices: list[str] = []
    if "test" in paths:
        test = open_table(paths["test"], settings, known=_every_column(train))
        tables["test"] = test
        sample = open_sample(paths[SAMPLE], test, settings) if SAMPLE in paths else None
        known = _columns_beside_test(train, test, sample, settings)
        notices += _what_the_test_table_lacks(train, test, known, settings)
        if sample and _has_labels_joined_by_spaces(train, known, settings):
            settings = settings.replace(label_separator=" ")
            train.note("a cell holds several labels joined by spaces. --label-separator none reads it as one class.")
        # Whoever gives --valid has chosen the split already.
        if not settings.group_column and "valid" not in paths and train.has_header:
            group, found = find_group_column(train, test, _not_for_groups(known))
            known = known.replace(group=group)
            notices += found
    else:
        known = choose_columns(train, settings, labelled=True)

    columns = {"train": known}
    for role in TABLES[1:]:
        for name in (name for name in paths if role_of(name) == role):
            tables[name] = tables.get(name) or open_table(paths[name], settings, known)
            columns[name] = _columns_like(known, tables[name], name, sample, settings)
    return Layout({name: tables[name] for name in columns}, columns, sample, settings, notices)


def _every_column(train: Table) -> Columns:
    """The test table is opened before the roles are known. Its header is likely to repeat some of these names."""
    return Columns(text=tuple(train.names))


def _columns_beside_test(train: Table, test: Table, sample: Sample | None, settings: DataSettings) -> Columns:
    label_column = settings.label_column
    if sample and not label_column:
        label_column = targets_of_sample(sample, train, test)
    # Ids matter in the test table. The training table may lack them.
    id_names = (settings.id_column, sample and sample.id_column, sample and sample.test_id_column)
    in_train = [same_name(train.names, name) for name in id_names if name]
    id_column = next((name for name in in_train if name and not holds_free_text(train, name)), None)
    columns = choose_columns(
        train,
        settings.replace(label_column=label_column, id_column=id_column),
        labelled=True,
        label_candidates=label_candidates(train, test) or None,
        text_candidates=text_candidates(train, test),
    )
    if sample and not settings.label_separator:
        check_not_free_text(sample, train, columns)
    return columns


def _columns_like(known: Columns, table: Table, name: str, sample: Sample | None, settings: DataSettings) -> Columns:
    id_column = None
    if name == "test":
        id_column = sample.test_id_column if sample else settings.id_column
    columns = choose_columns(table, settings.replace(id_column=id_column), role_of(name) in LABELLED_TABLES, known)
    if name == "test" and columns.id is None and leading_ids(table) not in (*columns.text, columns.group):
        return columns.replace(id=leading_ids(table))
    return columns


def _has_labels_joined_by_spaces(train: Table, known: Columns, settings: DataSettings) -> bool:
    is_undecided = not settings.label_separator and settings.task in (None, "labels")
    return is_undecided and len(known.label) == 1 and joins_labels_by_spaces(train, known.label[0])


def _not_for_groups(columns: Columns) -> set[str]:
    """The repeats of a whole text share a fold anyway. One of several text columns can be a group, as a question is."""
    only_text = columns.text if len(columns.text) == 1 else ()
    return {*columns.label, *only_text, *filter(None, [columns.id, columns.weight])}


def _what_the_test_table_lacks(train: Table, test: Table, columns: Columns, settings: DataSettings) -> list[str]:
    lacking = label_candidates(train, test)
    if settings.label_column or not set(columns.label) <= set(lacking):
        return []
    notice = f"{train.path.name}: the target is {quoted(columns.label)}, which {test.path.name} lacks."
    unused = [name for name in lacking if name not in columns.names()]
    if unused:
        notice += f" Not used, though it lacks them too: {quoted(unused)}. --label-column chooses otherwise."
    return [notice]
