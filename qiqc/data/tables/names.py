"""The names that columns usually have, and how two spellings of a name are compared."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# A name from an earlier group wins over one from a later group.
USUAL_TEXT = (
    ("question_text", "text", "comment_text", "review_text", "tweet_text"),
    ("question", "comment", "sentence", "review", "tweet", "message", "content", "body", "document", "post"),
    ("title", "headline", "description", "phrase", "utterance"),
)
USUAL_LABEL = (
    ("target", "label"),
    ("labels", "class", "category", "sentiment", "intent", "topic", "toxic", "spam", "y"),
    ("gold_label", "class_index", "cats", "accept", "choice"),
)
USUAL_ID = (("qid",), ("id",), ("question_id", "comment_id", "review_id", "tweet_id", "text_id", "row_id", "uid"))
LINE = "line"  # The column of line numbers that is added to every block of rows.

# A column with one of these words in its name keeps the books: it is neither a text nor a label.
BOOKKEEPING_WORDS = (
    "id ids idx qid uid uuid guid index unnamed hash url urls link path file filename license licence "
    "date time timestamp created updated annotator rater split fold kfold weight guess"
)
# A column with one of these words is not the text, even if it reads like one. The last few name what
# an annotator writes about the label, which would give the label away.
NOT_TEXT_WORDS = (
    "user username author name by location place address city country keyword keywords tag tags hashtags "
    "source parse label labels category categories reason rationale explanation justification note notes"
)
NAMES_LISTED = 30
CHARACTERS_QUOTED = 40


def plain(name: str) -> str:
    """One form for the spellings of a name: `Question Text ` and `question_text` are one name."""
    name = re.sub(r" \(column \d+\)$", "", name)
    return re.sub(r"[\s_\-#\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def usual_names() -> set[str]:
    """The plain form of every usual name."""
    return {plain(name) for group in (*USUAL_TEXT, *USUAL_LABEL, *USUAL_ID) for name in group}


def named_like(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of `names` that are a spelling of one of `wanted`."""
    plain_forms = set(map(plain, wanted))
    return [name for name in names if plain(name) in plain_forms]


def best_named(names: Sequence[str], groups: Iterable[Sequence[str]]) -> list[str]:
    """Those of `names` that are in the first group to hold any of them."""
    for group in groups:
        if found := named_like(names, group):
            return found
    return []


def has_word(name: str, words: str) -> bool:
    """Whether a name such as `PhraseId` or `url_legal` holds one of the space-separated `words`."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return any(part.lower() in words.split() for part in parts)


def distinct_names(header: Sequence[str]) -> list[str]:
    """A name for each cell of a header. A column without a name is called by its number."""
    names = []
    taken = {LINE}
    for number, cell in enumerate(header, 1):
        name = cell.strip() or str(number)
        if name in taken:
            name = f"{name} (column {number})"
        names.append(name)
        taken.add(name)
    return names


def listed(cells: Sequence[str]) -> str:
    """Cells or names as a message quotes them."""
    quoted = [repr(cell[:CHARACTERS_QUOTED]) for cell in cells[:NAMES_LISTED]]
    if len(cells) > NAMES_LISTED:
        quoted.append(f"and {len(cells) - NAMES_LISTED:,} more")
    return ", ".join(quoted)
