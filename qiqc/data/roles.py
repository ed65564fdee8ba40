"""The roles that the tables of a run can have."""

import re
from collections.abc import Iterable
from pathlib import Path

TABLES = ("train", "valid", "extra_train", "test", "unlabelled")  # in the order of the prepared rows
LABELLED_TABLES = ("train", "valid", "extra_train")
SAMPLE = "sample_submission"


def role_of(name: str) -> str:
    """The role of the table with this name. After `extra_train` come `extra_train_2`, `extra_train_3` and so on."""
    return re.sub(r"_\d+$", "", name)


def numbered(role: str, paths: Iterable[Path]) -> dict[str, Path]:
    """A name for each of several tables that have one role."""
    return {role if number == 1 else f"{role}_{number}": path for number, path in enumerate(paths, 1)}
