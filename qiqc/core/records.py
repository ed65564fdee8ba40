"""The base of every typed record that is stored as JSON or printed by `--json`."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

type Json = dict[str, Any]  # an object on its way to or from a file, before a record checks it


class Record(BaseModel):
    """Immutable and checked on creation. Its field names are its JSON keys."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def as_json(self) -> Json:
        return self.model_dump(mode="json")

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def save(self, path: Path) -> None:
        path.write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())
