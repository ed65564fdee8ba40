"""An exported model's index, model.json, and the migrations from its earlier formats.

docs/export.md describes the format. A change to what a folder means, its tokenizer included, needs a new number, a
migration here, and a new fixture beside the old ones.
"""

from collections.abc import Callable

from qiqc.core.records import Json, Record
from qiqc.data.tables.columns import Columns
from qiqc.data.text import TextRules
from qiqc.tasks.blend import Blend
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.rule import Rule

FORMAT = 2


class MemberIndex(Record):
    model: str
    architecture: Json | None


class Index(Record):
    format: int = FORMAT
    written_by: str
    run: str | None = None
    trained: str | None = None
    labels: list[str]
    task: Json
    rule: Rule
    blend: Blend
    text: TextRules
    columns: Columns
    members: list[MemberIndex]
    new_words_borrow: bool  # see `Vocabulary.borrows`
    scores: Json
    settings: Json
    files: dict[str, str]  # the SHA-256 of every other file


def _from_format_1(stored: Json) -> Json:
    """Format 1 knew only classes, one text column and the first tokenizer."""
    text = stored["text"]
    columns = stored["columns"]
    return stored | {
        "format": 2,
        "task": task_of_classes(stored["labels"]).as_json(),
        "text": {"level": text["level"], "lowercase": text["lowercase"], "version": 1},
        "columns": {"text": [columns["text"]], "label": [columns["label"]], "id": columns.get("id")},
        "new_words_borrow": True,
    }


MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: _from_format_1}


def read_index(stored: Json) -> Index:
    while stored["format"] < FORMAT:
        stored = MIGRATIONS[stored["format"]](stored)
    return Index.model_validate(stored)
