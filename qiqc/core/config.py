"""Typed settings: the defaults, then a TOML file, then flags. `None` means derived from the data."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from qiqc.core.errors import QiqcError

MAX_TOKENS = 2048
TARGETS = ("threshold.min_precision", "threshold.min_recall", "threshold.objective")  # they need no training
PACKAGE = Path(__file__).parent.parent
# The wheel carries configs/ inside the package; a checkout has it alongside.
PRESETS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?", value.lower().replace(" ", ""))
    if not match:
        raise ValueError("write a time with its unit, such as 90s, 110m or 1h30m")
    return sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True))


Count = Annotated[int, Field(gt=0)]
Size = Annotated[int, Field(gt=0, le=4096)]
Sizes = Annotated[tuple[Size, ...], Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
ModelName = Literal["rcnn", "dcnn", "linear", "encoder"]
Models = Annotated[tuple[ModelName, ...], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSettings(Section):
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    positive_label: str | None = None
    encoding: str | None = None


class TextSettings(Section):
    level: Literal["word", "char"] = "word"
    lowercase: bool = False
    max_len: Annotated[int, Field(gt=0, le=MAX_TOKENS)] | None = None


class SplitSettings(Section):
    folds: Annotated[int, Field(gt=0, le=100)] | None = None
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    seed: Seed = 0


class VectorSettings(Section):
    prefer: dict[str, Positive] = {"glove": 1.0}
    weights: tuple[Positive, ...] = ()
    combine: Literal["average", "concat"] = "average"
    own_dim: Annotated[int, Field(ge=0, le=1024)] = 0
    dim: Size = 128


class TrainSettings(Section):
    models: Models = ()
    seed: Seed = 0
    seeds: Annotated[int, Field(gt=0, le=100)] | None = None
    time_budget: Annotated[Positive, BeforeValidator(_seconds)] | None = None
    teacher: Literal["rcnn", "dcnn", "encoder"] | None = None
    epochs: Count | None = None
    batch_size: Annotated[int, Field(gt=0, le=16384)] | None = None
    learning_rate: Positive | None = None
    patience: Count = 3
    dropout: Rate | None = None
    vector_dropout: Rate | None = None
    word_dropout: Rate | None = None
    tune_vectors: bool | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"


class RcnnSettings(Section):
    cell: Literal["lstm", "gru", "plain"] = "lstm"
    context: Size = 100
    latent: Size = 200
    own_word: bool = True


class DcnnSettings(Section):
    towers: Annotated[tuple[Sizes, ...], Field(min_length=1)] = ((1,), (3,), (2, 2))
    channels: Sizes = (320, 64)
    convolution: Literal["full", "rowwise"] = "full"
    fold: Literal["last", "all"] = "last"
    k_top: Size = 1


class LinearSettings(Section):
    c: Positive | None = None


class EncoderSettings(Section):
    checkpoint: str = "sentence-transformers/all-MiniLM-L6-v2"


class ThresholdSettings(Section):
    objective: Literal["auto", "f1", "macro-f1"] = "auto"
    min_precision: Share | None = None
    min_recall: Share | None = None


class Settings(Section):
    data: DataSettings = DataSettings()
    text: TextSettings = TextSettings()
    split: SplitSettings = SplitSettings()
    vectors: VectorSettings = VectorSettings()
    train: TrainSettings = TrainSettings()
    rcnn: RcnnSettings = RcnnSettings()
    dcnn: DcnnSettings = DcnnSettings()
    linear: LinearSettings = LinearSettings()
    encoder: EncoderSettings = EncoderSettings()
    threshold: ThresholdSettings = ThresholdSettings()

    def dotted(self, *sections: str) -> dict[str, Any]:
        return flatten(self.model_dump(include=set(sections)))


def flatten(sections: dict[str, Any]) -> dict[str, Any]:
    """`{"text": {"max_len": 50}}` as `{"text.max_len": 50}`."""
    flat: dict[str, Any] = {}
    for name, section in sections.items():
        if isinstance(section, dict):
            flat |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            flat[name] = section
    return flat


def presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_config(name_or_file: str) -> dict[str, Any]:
    """The dotted settings in a preset or a TOML file."""
    path = PRESETS / f"{name_or_file}.toml" if name_or_file in presets() else Path(name_or_file)
    if not path.is_file():
        raise QiqcError(f"--config {name_or_file}: no such file or preset. Presets: {', '.join(presets())}.")
    try:
        return flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise QiqcError(f"{path} is not UTF-8 TOML: {error}. Correct it and run again.") from None


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """`section.key=value`, where the value is TOML or else a bare string."""
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise QiqcError(f"--set {assignment}: write section.key=value, such as train.epochs=3.")
    if key.startswith("data."):  # the user's own names: a label `1.50` or `true` stays as typed
        return key, value.strip('"')
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def build_settings(dotted: dict[str, Any]) -> Settings:
    known = flatten(Settings().model_dump())
    sections: dict[str, dict[str, Any]] = {}
    for key, value in dotted.items():
        if key not in known:
            by_ending = [name for name in known if name.endswith("." + key.rpartition(".")[2])]
            nearest = difflib.get_close_matches(key, by_ending or known, n=1, cutoff=0)[0]
            raise QiqcError(f"Unknown setting {key}. Did you mean {nearest}?")
        section, _, name = key.partition(".")
        if value != "auto":
            sections.setdefault(section, {})[name] = value
    try:
        return Settings.model_validate(sections)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"][:2]))
        raise QiqcError(f"{key} = {fault['input']!r}: {fault['msg'].removeprefix('Value error, ')}.") from None
