"""Find the header, and the text, label and id columns in it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from qiqc.core.errors import QiqcError

# A name from a role's first group wins over one from its second. Two from one group are ambiguous.
USUAL: dict[str, tuple[tuple[str, ...], ...]] = {
    "text": (
        ("question_text", "text", "comment_text", "review_text", "tweet_text"),
        ("question", "comment", "sentence", "review", "tweet", "message", "content", "body", "document", "post"),
        ("title", "headline", "description", "phrase", "utterance"),
    ),
    "label": (
        ("target", "label"),
        ("labels", "class", "category", "sentiment", "intent", "topic", "toxic", "spam", "y"),
    ),
    "id": (("qid",), ("id",), ("question_id", "comment_id", "review_id", "tweet_id", "text_id", "row_id", "uid")),
}
HEADER_WITHIN = 50  # lines


def plain(name: str) -> str:
    """`Question Text ` and `question_text` are one name."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by role."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    named: dict[str, str | None] = field(default_factory=dict)  # by the user: these must be there
    hinted: Mapping[str, str | None] = field(default_factory=dict)  # tried before the usual names

    def matches(self, header: Sequence[str]) -> dict[str, list[int]]:
        names = [plain(name) for name in header]
        claimed = {plain(name) for name in self.named.values() if name}
        found = {}
        for role in self.required + self.optional:
            named, hinted = self.named.get(role), self.hinted.get(role)
            if named and list(header).count(named) == 1:
                found[role] = [header.index(named)]
                continue
            groups = ((named,),) if named else ((hinted,), *USUAL[role]) if hinted else USUAL[role]
            for group in groups:
                wanted = {plain(name) for name in group} - (set() if named else claimed)
                if columns := [i for i, name in enumerate(names) if name in wanted]:
                    found[role] = columns
                    break
        return found

    def best_header(self, candidates: Sequence[Sequence[str]]) -> int:
        """Which candidate row is the header: the first that names the most wanted columns."""
        scores = [len(self.matches(row)) for row in candidates]
        if not any(scores):  # then the widest is the best guess at what to list in the error
            scores = [sum(bool(cell.strip()) for cell in row) for row in candidates]
        return scores.index(max(scores))

    def locate(self, header: Sequence[str], path: Path, line: int) -> dict[str, int]:
        found = self.matches(header)
        for role in self.required + self.optional:
            columns = found.get(role, [])
            if len(columns) > 1:
                names = " and ".join(repr(header[i]) for i in columns)
                raise QiqcError(
                    f"{path}, line {line}: {names} could each be the {role} column. "
                    f"Choose one with --{role}-column, or rename the other."
                )
            if not columns and (role in self.required or self.named.get(role)):
                name = f" {self.named[role]!r}" if self.named.get(role) else ""
                listed = ", ".join(repr(cell[:40]) for cell in header[:30])
                raise QiqcError(
                    f"{path}, line {line}: no {role} column{name} among {listed}. "
                    f"Name it with --{role}-column, or add a header row if there is none."
                )
        located = {role: columns[0] for role, columns in found.items()}
        if "label" in located and located["label"] == located.get("text"):
            raise QiqcError(
                f"{path}: the text and the label are the same column. Check --text-column and --label-column."
            )
        return located
