"""The table of model kinds. Nothing outside it chooses a behaviour by a model's name.

docs/architecture.md shows how to add one. The imports are late because most commands need no TensorFlow or SciPy.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qiqc.core.config import Dotted, Settings, build_settings
from qiqc.core.errors import QiqcError
from qiqc.core.settings import Positive, Section
from qiqc.models.architecture import DcnnSizes, RcnnSizes
from qiqc.models.compact import COMPACT
from qiqc.models.encoders import FINE_TUNED, FROZEN
from qiqc.models.kind import Design, Kind, Member, Score, Situation
from qiqc.models.networks import network_kind, onnx_rcnn_body, rcnn_body
from qiqc.models.training import Fitted, Texts, TrainingData, TrainingJob

if TYPE_CHECKING:
    from qiqc.models.nn.body import Body
    from qiqc.models.onnx.body import OnnxBody


class LinearSettings(Section):
    c: Positive | None = None


def _dcnn() -> "type[Body]":
    from qiqc.models.nn.dcnn import Dcnn

    return Dcnn


def _onnx_dcnn() -> "type[OnnxBody]":
    from qiqc.models.onnx.dcnn import OnnxDcnn

    return OnnxDcnn


def _rcnn_wins(member: Member, texts: Texts) -> np.ndarray:
    from qiqc.models.nn.rcnn_wins import wins

    assert member.architecture and texts.vectors is not None
    return wins(member.architecture, member.arrays, texts.vectors, texts.corpus)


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
    "rcnn": replace(network_kind("rcnn", rcnn_body, RcnnSizes), word_wins=_rcnn_wins, onnx=onnx_rcnn_body),
    "dcnn": replace(network_kind("dcnn", _dcnn, DcnnSizes), onnx=_onnx_dcnn),
    "linear": Kind("linear", "words", LinearSettings, _design_linear, _fit_linear, _load_linear),
    "encoder": FINE_TUNED,
    "frozen": FROZEN,
    "compact": COMPACT,
}


def settings_from(dotted: Dotted) -> Settings:
    """Check dotted settings, each kind's section and the models' names included."""
    settings = build_settings(dotted, {name: kind.settings for name, kind in KINDS.items()})
    for model in settings.train.models:
        _check_name("train.models", model, list(KINDS))
    if settings.train.teacher is not None:
        _check_name("train.teacher", settings.train.teacher, [name for name in KINDS if KINDS[name].iterative])
    return settings


def _check_name(key: str, name: str, choices: list[str]) -> None:
    if name not in choices:
        raise QiqcError(f"{key} = {name!r}: choose from {', '.join(map(repr, choices))}.")
