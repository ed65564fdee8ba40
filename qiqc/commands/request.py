"""What a command asks for, and how it picks up where the last one left off."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qiqc.core.cache import read_sealed, write_sealed
from qiqc.core.settings import TARGETS, Settings, build_settings, parse_assignment, presets, read_config
from qiqc.core.errors import QiqcError
from qiqc.data.inputs import TABLES, Inputs
from qiqc.data.vectors.sources import names_a_file

LAST = "qiqc-last.json"
SHORT_FORMS = {
    "text_column": "data.text_column",
    "label_column": "data.label_column",
    "id_column": "data.id_column",
    "positive_label": "data.positive_label",
    "encoding": "data.encoding",
    "folds": "split.folds",
    "model": "train.models",
    "epochs": "train.epochs",
    "seed": "train.seed",
    "seeds": "train.seeds",
    "time_budget": "train.time_budget",
    "min_precision": "threshold.min_precision",
    "min_recall": "threshold.min_recall",
}
OF_THE_DATA = ("data.", "text.", "split.", "vectors.")


@dataclass(frozen=True)
class Request:
    """Paths are absolute, so that a request means the same from any folder."""

    paths: dict[str, str] = field(default_factory=dict)  # `data`, and the TABLES
    vectors: list[str] = field(default_factory=list)
    demo: bool = False
    config: str | None = None
    flags: dict[str, Any] = field(default_factory=dict)  # dotted settings

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> "Request":
        flags = dict(map(parse_assignment, options.get("set") or []))
        flags |= {key: options[name] for name, key in SHORT_FORMS.items() if options.get(name) not in (None, [], ())}
        config, vectors = options.get("config"), options.get("vectors") or []
        return cls(
            paths={name: os.path.abspath(options[name]) for name in ("data", *TABLES) if options.get(name)},
            vectors=[os.path.abspath(choice) if names_a_file(choice) else choice for choice in vectors],
            demo=bool(options.get("demo")),
            config=os.path.abspath(config) if config and config not in presets() else config,
            flags=flags,
        )

    def after(self, last: "Request") -> "Request":
        """This request, with what it leaves unsaid taken from the last. Other training data starts afresh."""
        named = {name: path for name, path in self.paths.items() if name in ("data", "train")}
        if (named and (last.demo or not named.items() <= last.paths.items())) or (self.demo and not last.demo):
            return self
        kept = last.flags
        if self.config:  # a config replaces the earlier choices of model and training, and whatever it sets
            its_own = read_config(self.config)
            kept = {key: value for key, value in kept.items() if key.startswith(OF_THE_DATA) and key not in its_own}
        if not self.flags.keys().isdisjoint(TARGETS):
            kept = {key: value for key, value in kept.items() if key not in TARGETS}
        return Request(
            last.paths | self.paths,
            self.vectors or last.vectors,
            last.demo,
            self.config or last.config,
            kept | self.flags,
        )

    def settings(self) -> Settings:
        return build_settings((read_config(self.config) if self.config else {}) | self.flags)

    def inputs(self) -> Inputs:
        return Inputs(**{name: Path(path) for name, path in self.paths.items()}, vectors=tuple(self.vectors))

    def pinned(self) -> "Request":
        """With the default data folder written out."""
        folder = None if self.demo else self.inputs().folder
        return replace(self, paths=self.paths | {"data": os.path.abspath(folder)}) if folder else self

    def __str__(self) -> str:
        """As the options that would ask for it."""
        short = {key: name for name, key in SHORT_FORMS.items()}
        options = [("demo", "")] if self.demo else []
        options += [*self.paths.items(), *(("vectors", choice) for choice in self.vectors)]
        options += [("config", self.config)] if self.config else []
        for key, value in self.flags.items():
            values = value if key == "train.models" and isinstance(value, list) else [value]
            options += [(short[key], each) if key in short else ("set", f"{key}={each}") for each in values]
        return " ".join(f"--{name.replace('_', '-')} {value}".strip() for name, value in options)


def last_request(work: Path) -> Request | None:
    saved = read_sealed(work / LAST)
    if saved is None and (work / LAST).exists():
        raise QiqcError(
            f"{work / LAST} is damaged, so the last command's options are lost. Give them again to `qiqc run`, "
            "or delete it."
        )
    return Request(**saved) if saved else None


def remember(work: Path, request: Request) -> None:
    write_sealed(work / LAST, vars(request.pinned()))
