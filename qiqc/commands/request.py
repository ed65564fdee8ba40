"""What a command asks for, and how it takes what it leaves unsaid from the one before."""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from qiqc.core.config import Dotted, Settings, config_path, parse_assignment, presets, read_config
from qiqc.core.records import Record
from qiqc.data.inputs import Inputs
from qiqc.data.roles import role_of
from qiqc.data.vectors.sources import CHECKPOINT_PREFIX, names_a_file
from qiqc.models.kinds import settings_from

# The options that are short for `--set`.
SHORT_FORMS = {
    "text_column": "data.text_column",
    "label_column": "data.label_column",
    "id_column": "data.id_column",
    "group_column": "data.group_column",
    "weight_column": "data.weight_column",
    "task": "data.task",
    "positive_label": "data.positive_label",
    "label_separator": "data.label_separator",
    "encoding": "data.encoding",
    "separator": "data.separator",
    "header": "data.header",
    "folds": "split.folds",
    "model": "train.models",
    "epochs": "train.epochs",
    "seed": "train.seed",
    "seeds": "train.seeds",
    "time_budget": "train.time_budget",
    "offline": "train.offline",
    "metric": "threshold.objective",
    "min_precision": "threshold.min_precision",
    "min_recall": "threshold.min_recall",
}
DATA_SECTIONS = ("data.", "text.", "split.", "vectors.")
THRESHOLD_SECTION = "threshold."
OPERATING_POINT = ("threshold.min_precision", "threshold.min_recall")


class Request(Record):
    """Its paths are absolute, so that it means the same from any folder."""

    paths: dict[str, str] = {}  # the data folder and the tables, by their names in `Inputs`
    vectors: list[str] = []
    demo: bool = False
    config: str | None = None
    config_base: str | None = None  # the folder that paths in the config file are relative to
    flags: Dotted = {}

    @classmethod
    def build(
        cls,
        *,
        paths: Mapping[str, Path | None],
        short_forms: Mapping[str, object],
        assignments: Iterable[str] = (),
        vectors: Iterable[str] = (),
        config: str | None = None,
        demo: bool = False,
    ) -> "Request":
        """From a command's options. `short_forms` has their names in SHORT_FORMS, and None where one is not given."""
        flags = dict(map(parse_assignment, assignments))
        flags |= {SHORT_FORMS[name]: value for name, value in short_forms.items() if value not in (None, [], ())}
        is_file = config is not None and config not in presets()
        return cls(
            paths={name: os.path.abspath(path) for name, path in paths.items() if path},
            vectors=list(map(_absolute_vectors, vectors)),
            demo=demo,
            config=os.path.abspath(config) if config and is_file else config,
            config_base=os.getcwd() if is_file else None,
            flags=with_absolute_checkpoints(flags, os.getcwd()),
        )

    def after(self, last: "Request") -> "Request":
        """This request, with what it leaves unsaid taken from the last. Other training data starts afresh."""
        if self._names_other_data_than(last):
            return self
        kept = last.flags
        if self.config:
            # A config replaces the earlier choices of model and training, and whatever it sets itself.
            its_own = read_config(self.config)
            kept = {key: value for key, value in kept.items() if key.startswith(DATA_SECTIONS) and key not in its_own}
        if self.threshold_flags():
            kept = {key: value for key, value in kept.items() if key not in OPERATING_POINT}
        configured = self if self.config else last
        replaced = set(map(role_of, self.paths))
        return Request(
            paths={name: path for name, path in last.paths.items() if role_of(name) not in replaced} | self.paths,
            vectors=self.vectors or last.vectors,
            demo=last.demo,
            config=configured.config,
            config_base=configured.config_base,
            flags=kept | self.flags,
        )

    def _names_other_data_than(self, last: "Request") -> bool:
        named = {name: path for name, path in self.paths.items() if name in ("data", "train")}
        if named:
            return last.demo or not named.items() <= last.paths.items()
        return self.demo and not last.demo

    def how_to_drop(self, own: "Request", complaint: str) -> str:
        """A remedy, if `complaint` is about an option that is not the command's `own` but was kept from the last."""
        for name, key in SHORT_FORMS.items():
            if key in self.flags and key not in own.flags and f"{_option(name)} {self.flags[key]}" in complaint:
                return f" {_option(name)} was kept from the last command. `qiqc run` starts without it."
        return ""

    def threshold_flags(self) -> Dotted:
        return {key: value for key, value in self.flags.items() if key.startswith(THRESHOLD_SECTION)}

    def without_threshold(self) -> "Request":
        """The part of the request that a run is trained from."""
        return self.replace(flags={key: self.flags[key] for key in self.flags if key not in self.threshold_flags()})

    def without_operating_point(self) -> "Request":
        return self.replace(flags={key: value for key, value in self.flags.items() if key not in OPERATING_POINT})

    def dotted(self) -> Dotted:
        """The settings that it names, in its config or as options."""
        configured = read_config(self.config) if self.config else {}
        return with_absolute_checkpoints(configured, self.config_base or os.getcwd()) | self.flags

    def settings(self) -> Settings:
        return settings_from(self.dotted())

    def inputs(self) -> Inputs:
        first = {name: Path(path) for name, path in self.paths.items() if name == role_of(name)}
        further = tuple(Path(path) for name, path in self.paths.items() if name not in first)
        return Inputs(**first, further_train=further, vectors=tuple(self.vectors))

    def other_files(self) -> list[Path]:
        """What it reads besides the tables, for no output to replace."""
        files = [
            Path(choice.partition(".zip:")[0] + ".zip" if ".zip:" in choice else choice) for choice in self.vectors
        ]
        folder = None if self.demo else self.inputs().folder
        if folder:
            files += [folder / "embeddings.zip", folder / "embeddings"]
        if self.config:
            files.append(config_path(self.config))
        return files

    def with_default_folder(self) -> "Request":
        """With the default data folder written out, so that a later command finds it from anywhere."""
        folder = None if self.demo else self.inputs().folder
        return self.replace(paths=self.paths | {"data": os.path.abspath(folder)}) if folder else self

    def __str__(self) -> str:
        """As the options that would ask for it."""
        words = ["--demo"] if self.demo else []
        for name, path in self.paths.items():
            words += [_option(role_of(name)), path]
        for choice in self.vectors:
            words += ["--vectors", choice]
        if self.config:
            words += ["--config", self.config]
        for key, value in self.flags.items():
            words += _options_for(key, value)
        return shlex.join(words)


def with_absolute_checkpoints(dotted: Dotted, base: str) -> Dotted:
    """A checkpoint that is a folder under `base` gets its whole path. Elsewhere it would pass for a Hugging Face id."""
    checkpoints = {key: value for key, value in dotted.items() if key.endswith(".checkpoint") and value}
    return dotted | {key: _absolute_if_folder(str(name), base) for key, name in checkpoints.items()}


def _absolute_if_folder(name: str, base: str) -> str:
    path = os.path.abspath(os.path.join(base, name))
    return path if os.path.isdir(path) else name


def _absolute_vectors(choice: str) -> str:
    if choice.startswith(CHECKPOINT_PREFIX):
        return CHECKPOINT_PREFIX + _absolute_if_folder(choice.removeprefix(CHECKPOINT_PREFIX), os.getcwd())
    return os.path.abspath(choice) if names_a_file(choice) else choice


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _options_for(key: str, value: object) -> list[str]:
    name = next((name for name, its_key in SHORT_FORMS.items() if its_key == key), None)
    if name is None or value is None:
        return ["--set", f"{key}={'auto' if value is None else value}"]
    if isinstance(value, bool):
        return [_option(name if value else f"no_{name}")]
    values = value if isinstance(value, list) else [value]
    return [word for each in values for word in (_option(name), str(each))]
