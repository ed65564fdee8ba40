"""The table of model kinds. Nothing outside it chooses a behaviour by a model's name.

docs/architecture.md shows how to add one. The imports are late because most commands need no TensorFlow or SciPy.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qiqc.core.config import Dotted, Settings, build_settings
from qiqc.core.errors import QiqcError
from qiqc.core.settings import Positive, Section
from qiqc.models.architecture import DcnnSizes
from qiqc.models.characters import CHARACTERS
from qiqc.models.compact import COMPACT
from qiqc.models.encoders import FINE_TUNED, FROZEN
from qiqc.models.kind import Design, Kind, Member, Score, Situation
from qiqc.models.networks import network_kind
from qiqc.models.rcnn import RCNN
from qiqc.models.training import Fitted, Texts, TrainingData, TrainingJob

if TYPE_CHECKING:
    from qiqc.models.nn.body import Body
    from qiqc.models.onnx.body import OnnxBody

VARIANT = re.compile("([a-z]+)-[a-z0-9_-]+")  # a kind's name, a hyphen, and any suffix


class LinearSettings(Section):
    c: Positive | None = None


def _dcnn() -> "type[Body]":
    from qiqc.models.nn.dcnn import Dcnn

    return Dcnn


def _onnx_dcnn() -> "type[OnnxBody]":
    from qiqc.models.onnx.dcnn import OnnxDcnn

    return OnnxDcnn


def _design_linear(section: LinearSettings, situation: Situation) -> Design:
    longest_ngram = 4 if situation.rules.level == "char" else 2
    return Design({"linear.c": section.c, "order": longest_ngram})


def _fit_linear(design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
    from qiqc.models.linear import fit_linear

    return fit_linear(data, design.settings["linear.c"], design.settings["order"], job)


def _load_linear(members: Sequence[Member], precision: str) -> Score:
    from qiqc.models.linear import linear_logits

    def score(texts: Iterable[Texts]) -> np.ndarray:
        # Every member reads the same words, so their n-grams are counted once.
        return linear_logits([member.arrays for member in members], next(iter(texts)).corpus)

    return score


KINDS: dict[str, Kind] = {
    "rcnn": RCNN,
    "dcnn": replace(network_kind("dcnn", _dcnn, DcnnSizes), onnx=_onnx_dcnn),
    "chars": CHARACTERS,
    "linear": Kind("linear", "words", LinearSettings, _design_linear, _fit_linear, _load_linear),
    "encoder": FINE_TUNED,
    "frozen": FROZEN,
    "compact": COMPACT,
}


def kind_name(model: str) -> str:
    """A model is named after its kind, as `rcnn` is, or is a *variant* with settings of its own, as `rcnn-gru` is."""
    variant = VARIANT.fullmatch(model)
    return variant[1] if variant else model


def kind_of(model: str) -> Kind:
    return KINDS[kind_name(model)]


def settings_from(dotted: Dotted) -> Settings:
    """Check dotted settings, each model's section and the models' names included."""
    named_sections = sorted({key.partition(".")[0] for key in dotted})
    models = [*KINDS, *(name for name in named_sections if kind_name(name) in KINDS)]
    settings = build_settings(dotted, {model: kind_of(model).settings for model in models})

    chosen = settings.chosen()
    variants = [model for model in settings.kinds if model not in KINDS]
    for variant in variants:
        if f"{variant}.checkpoint" in chosen:
            raise QiqcError(f"{variant}.checkpoint: a run has one checkpoint. Name it with encoder.checkpoint.")
    choices = [*KINDS, *(variant for variant in variants if any(key.startswith(f"{variant}.") for key in chosen))]
    for model in settings.train.models:
        _check_name("train.models", model, choices)
    if settings.train.teacher is not None:
        _check_name("train.teacher", settings.train.teacher, [name for name in choices if kind_of(name).iterative])
    return settings


def _check_name(key: str, name: str, choices: list[str]) -> None:
    if name in choices:
        return
    if kind_name(name) in choices:
        raise QiqcError(f"{key} = {name!r}: that variant differs from the defaults in nothing. Add a section [{name}].")
    raise QiqcError(f"{key} = {name!r}: choose from {', '.join(map(repr, choices))}.")
