"""Gather the settings: the defaults, then a preset or a TOML file, then the options.

On their way they are *dotted*: `{"text.max_len": 50}`, where None returns a setting to its default.
"""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from qiqc.core.code import PACKAGE
from qiqc.core.errors import QiqcError
from qiqc.core.records import Json
from qiqc.core.settings import (
    DataSettings,
    Section,
    SplitSettings,
    TextSettings,
    ThresholdSettings,
    TrainSettings,
    VectorSettings,
)

type Dotted = dict[str, Any]
AUTO = "auto"
# The wheel carries configs/ inside the package, and a checkout has it alongside.
PRESETS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
SECTIONS: dict[str, type[Section]] = {
    "data": DataSettings,
    "text": TextSettings,
    "split": SplitSettings,
    "vectors": VectorSettings,
    "train": TrainSettings,
    "threshold": ThresholdSettings,
}


@dataclass(frozen=True)
class Settings:
    data: DataSettings
    text: TextSettings
    split: SplitSettings
    vectors: VectorSettings
    train: TrainSettings
    threshold: ThresholdSettings
    kinds: dict[str, Section]  # the section of each kind of model, and of each variant

    def sections(self) -> dict[str, Section]:
        return {name: getattr(self, name) for name in SECTIONS} | self.kinds

    def as_json(self) -> Json:
        return {name: section.as_json() for name, section in self.sections().items()}

    def dotted(self, *names: str) -> Dotted:
        """Every setting of these sections."""
        return flatten({name: self.sections()[name].as_json() for name in names})

    def chosen(self) -> Dotted:
        """The settings that differ from the defaults."""
        sections = self.sections().items()
        return flatten({name: section.model_dump(mode="json", exclude_defaults=True) for name, section in sections})


def flatten(sections: Json) -> Dotted:
    """`{"text": {"max_len": 50}}` as `{"text.max_len": 50}`."""
    dotted: Dotted = {}
    for name, section in sections.items():
        if isinstance(section, dict):
            dotted |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            dotted[name] = section
    return dotted


def presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def config_path(name_or_file: str) -> Path:
    return PRESETS / f"{name_or_file}.toml" if name_or_file in presets() else Path(name_or_file)


def read_config(name_or_file: str) -> Dotted:
    path = config_path(name_or_file)
    if not path.is_file():
        raise QiqcError(f"--config {name_or_file}: no such file or preset. Presets: {', '.join(presets())}.")
    return with_auto_as_default(flatten(read_toml(path)))


def read_toml(path: Path) -> Json:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise QiqcError(f"{path} is not UTF-8 TOML: {error}. Correct it and run again.") from None


def with_auto_as_default(dotted: Dotted) -> Dotted:
    return {key: None if isinstance(value, str) and value == AUTO else value for key, value in dotted.items()}


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """Read `section.key=value`, where the value is TOML or else a bare string."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise QiqcError(f"--set {assignment}: write section.key=value, such as train.epochs=3.")
    if text.strip('"') == AUTO:
        return key, None
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text
    if key.startswith("data.") and not isinstance(value, str | list):
        return key, text  # these are the user's own names, so a label `1.50` or `true` stays as typed
    return key, value


def build_settings(dotted: Dotted, kind_sections: Mapping[str, type[Section]]) -> Settings:
    """Check dotted settings. `kind_sections` has the class of each kind of model's section."""
    classes = {**SECTIONS, **kind_sections}
    known = [f"{name}.{key}" for name, section in classes.items() for key in section.model_fields]
    values: dict[str, Json] = {name: {} for name in classes}
    for key, value in dotted.items():
        if key not in known:
            raise QiqcError(f"Unknown setting {key}. Did you mean {_nearest(key, known)}?")
        if value is not None:
            name, _, field = key.partition(".")
            values[name][field] = value
    sections: dict[str, Any] = {name: _validated(name, section, values[name]) for name, section in classes.items()}
    kinds = {name: sections.pop(name) for name in kind_sections}
    return Settings(**sections, kinds=kinds)


def _nearest(key: str, known: list[str]) -> str:
    ending = "." + key.rpartition(".")[2]
    same_ending = [name for name in known if name.endswith(ending)]
    if f"train{ending}" in same_ending:
        return f"train{ending}"  # each network has these keys too, but this one serves them all
    return difflib.get_close_matches(key, same_ending or known, n=1, cutoff=0)[0]


def _validated(name: str, section: type[Section], values: Json) -> Section:
    try:
        return section.model_validate(values)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        raise QiqcError(f"{name}.{fault['loc'][0]} = {fault['input']!r}: {cause}.") from None
