"""What a search may try: a TOML file that gives settings a range or a list of values.

A key is one of the model's own section. It applies to every model that is searched, or, under a heading such as
`[rcnn]`, to that one alone.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pydantic

from qiqc.core.config import AUTO, PRESETS, SECTIONS, Dotted, read_toml
from qiqc.core.errors import QiqcError
from qiqc.core.records import Json, Record
from qiqc.models.kinds import KINDS, kind_name, kind_of, settings_from

BUILT_IN = PRESETS / "spaces"
FORMS = "a list such as [50, 100], or a range such as { low = 0.001, high = 0.1, log = true }"
ONE_FOR_ALL_TRIALS = "needs a new prepare or embed, and all trials share one. Try it with `qiqc train --set`"


class Range(Record):
    """Both ends are included. They are integers if the setting is."""

    model_config = pydantic.ConfigDict(extra="forbid", strict=True)

    low: int | float
    high: int | float
    log: bool = False


class Choice(Record):
    values: list[Any]  # None is the setting's default


type Space = dict[str, Range | Choice]  # by the keys of one model's section


def built_in_file(model: str) -> Path:
    path = BUILT_IN / f"{kind_of(model).name}.toml"
    if not path.is_file():
        raise QiqcError(f"{model} has no built-in space. Give one with --space FILE.")
    return path


def read_space(path: Path, model: str, searched: Sequence[str]) -> Space:
    """What the file gives for `model`, which is one of the `searched` models. Every value is checked."""
    if not path.is_file():
        raise QiqcError(f"--space {path}: no such file.")
    space: Space = {}
    for key, given in _keys_for(model, searched, read_toml(path), path).items():
        try:
            space[key] = _dimension(model, key, given)
        except QiqcError as error:
            raise QiqcError(f"{path}: {key}: {error}") from None
    return space


def unfixed(space: Space, model: str, named: Dotted) -> Space:
    """Without the settings that the user has `named`, for this model or for every network."""
    sections = model, "train"
    return {
        key: dimension
        for key, dimension in space.items()
        if all(named.get(f"{section}.{key}") is None for section in sections)
    }


def _keys_for(model: str, searched: Sequence[str], content: Json, path: Path) -> Json:
    """The keys without a heading, and over them those under the model's own."""
    for_all = {}
    for name, given in content.items():
        is_table = isinstance(given, dict)
        if is_table and name in searched:
            continue
        if is_table and kind_name(name) in (*SECTIONS, *KINDS):
            raise QiqcError(f"{path}: {name}.{next(iter(given), '*')}: {_why_not(name, model)}.")
        for_all[name] = given
    own = content.get(model)
    return for_all | own if isinstance(own, dict) else for_all


def _why_not(section: str, model: str) -> str:
    if kind_name(section) in KINDS:
        return f"{section} is not being searched. Add --model {section}, or remove its keys"
    if section in ("train", "threshold"):
        return f"only a model's own settings are searched. Put the key under [{model}], or under no heading"
    return f"this {ONE_FOR_ALL_TRIALS}"


def _dimension(model: str, key: str, given: Any) -> Range | Choice:
    if key == "checkpoint":
        raise QiqcError(f"this {ONE_FOR_ALL_TRIALS}.")
    _checked(model, key, None)  # An unknown key is named before any fault in its value.
    if isinstance(given, dict):
        return _range(model, key, given)
    if not isinstance(given, list) or not given:
        raise QiqcError(f"write {FORMS}. To fix one value, use --set.")
    values = [None if value == AUTO else _checked(model, key, value) for value in given]
    return Choice(values=[value for place, value in enumerate(values) if value not in values[:place]])


def _range(model: str, key: str, given: Json) -> Range:
    try:
        written = Range.model_validate(given)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise QiqcError(f"{fault['loc'][0]}: {fault['msg']}. Write {FORMS}.") from None
    low = _checked(model, key, written.low)
    high = _checked(model, key, written.high)
    if type(low) not in (int, float):
        raise QiqcError("this is not a number, so it has no range. List its values.")
    if low >= high:
        raise QiqcError(f"low ({low}) must be less than high ({high}).")
    if written.log and low <= 0:
        raise QiqcError(f"with log = true, low ({low}) must be more than 0.")
    return Range(low=low, high=high, log=written.log)


def _checked(model: str, key: str, value: Any) -> Any:
    """The value as the setting holds it. The setting itself refuses what it cannot take."""
    name = f"{model}.{key}"
    return settings_from({name: value}).dotted(model)[name]
