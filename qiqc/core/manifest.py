"""What an artifact is made from, and the record of it that is stored beside its files."""

import json

from qiqc.core.digests import digest_of
from qiqc.core.records import Json, Record

FORMAT = 1
MOST_CHANGES_SHOWN = 4


class Recipe(Record):
    """Everything that shapes an artifact."""

    stage: str
    title: str  # for people; it is no part of the key
    settings: Json  # by dotted name
    inputs: dict[str, str]  # the digest of each input's content
    code: str  # the digest of the code that builds it

    @property
    def key(self) -> str:
        return digest_of([FORMAT, self.stage, self.settings, self.inputs, self.code])

    def changes_since(self, earlier: "Recipe") -> str:
        """Such as `text.max_len 70 -> 50, train changed`."""
        settings = self.as_json()["settings"]
        changes = []
        for key in sorted({*settings, *earlier.settings}):
            before = earlier.settings.get(key)
            after = settings.get(key)
            if before != after:
                changes.append(f"{key} {spell_setting(before)} -> {spell_setting(after)}")
        for name in sorted({*self.inputs, *earlier.inputs}):
            if earlier.inputs.get(name) != self.inputs.get(name):
                changes.append(f"{name} changed")
        if earlier.code != self.code:
            changes.append("the code changed")
        if len(changes) > MOST_CHANGES_SHOWN:
            changes[MOST_CHANGES_SHOWN:] = ["..."]
        return ", ".join(changes)


class Manifest(Recipe):
    format: int = FORMAT
    files: dict[str, str]  # each file's digest
    summary: Json  # the stage's own record
    versions: dict[str, str]
    seconds: float
    created: float


def spell_setting(value: object) -> str:
    """A setting's value as `--set` would take it."""
    if value is None or value == []:
        return "auto"
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
