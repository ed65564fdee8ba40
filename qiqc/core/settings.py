"""Typed settings, one class for each section of a config file. `None` means derived from the data.

docs/settings.md explains every key. A kind of model brings its own section: see `qiqc.models.kinds`.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from qiqc.core.records import Record

MAX_TOKENS = 2048
SECONDS_PER_UNIT = (3600, 60, 1)


def _split_at_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _one_or_more(value: Any) -> Any:
    """A column's name may hold a comma, so one string is one name."""
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else [value]


def _as_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?", value.lower().replace(" ", ""))
    if not match:
        raise ValueError("write a time with its unit, such as 90s, 110m or 1h30m")
    return sum(float(part or 0) * unit for part, unit in zip(match.groups(), SECONDS_PER_UNIT, strict=True))


Count = Annotated[int, Field(gt=0)]
Size = Annotated[int, Field(gt=0, le=4096)]
Sizes = Annotated[tuple[Size, ...], Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
ColumnNames = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]
TaskName = Literal["classes", "labels", "number"]
MetricName = Literal["f1", "macro-f1", "micro-f1", "accuracy", "auc", "ap", "log-loss", "rmse", "mae", "qwk"]
TokenLevel = Literal["word", "char", "spaces"]


class Section(Record):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSettings(Section):
    text_column: ColumnNames = ()
    label_column: ColumnNames = ()
    id_column: str | None = None
    group_column: str | None = None  # "none" declines the one that would be used unasked
    weight_column: str | None = None
    task: TaskName | None = None
    positive_label: str | None = None
    label_separator: str | None = None  # "none" reads each cell as one label
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None


class TextSettings(Section):
    level: TokenLevel = "word"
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


class NetworkTraining(Section):
    """How a network is trained. `[train]` holds these keys for every network, and a kind's section for that kind."""

    epochs: Count | None = None
    batch_size: Annotated[int, Field(gt=0, le=16384)] | None = None
    learning_rate: Positive | None = None
    patience: Count | None = None
    dropout: Rate | None = None
    vector_dropout: Rate | None = None
    word_dropout: Rate | None = None
    adversarial: Rate | None = None
    tune_vectors: bool | None = None
    precision: Literal["auto", "float32", "bfloat16"] | None = None


class WordNetworkTraining(NetworkTraining):
    """With the key that only a network over word vectors has."""

    vector_mix: tuple[Annotated[float, Field(ge=0)], ...] = ()


class TrainSettings(NetworkTraining):
    models: Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)] = ()
    required_models: Count | None = None  # how many of them, from the first, a time budget must not leave out
    seed: Seed = 0
    seeds: Annotated[int, Field(gt=0, le=100)] | None = None
    time_budget: Annotated[Positive, BeforeValidator(_as_seconds)] | None = None
    teacher: str | None = None
    refit: bool | None = None
    effort: Literal["quick", "best"] = "quick"
    offline: bool = False


class ThresholdSettings(Section):
    objective: MetricName | None = None  # this is --metric
    min_precision: Share | None = None
    min_recall: Share | None = None
