"""The two kinds of model that are a pretrained encoder: frozen under a fitted head, and fine-tuned from that head."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qiqc.core.config import Settings
from qiqc.core.settings import NetworkTraining, Positive, Rate, Section, Share
from qiqc.models.architecture import EncoderSizes
from qiqc.models.frozen import fit_frozen, starting_from_head
from qiqc.models.kind import Design, Member, Situation
from qiqc.models.networks import network_kind
from qiqc.models.plan import encoder_plan
from qiqc.models.training import OUTPUT_BIAS, OUTPUT_KERNEL, Fitted, Texts, TrainingData, TrainingJob

if TYPE_CHECKING:
    from qiqc.models.nn.body import Body
    from qiqc.models.onnx.body import OnnxBody

HEAD_RATE = 100  # times the encoder's learning rate
HEAD_ROWS = 8000  # more would hardly improve a head that is only a start


class EncoderSettings(NetworkTraining):
    checkpoint: str | None = None  # for every kind that reads pieces; None chooses one from the texts' language
    hidden_dropout: Rate | None = None  # None is the checkpoint's own
    layer_decay: Share = 1.0
    label_smoothing: Rate = 0.05


class FrozenSettings(Section):
    c: Positive | None = None


def encoder_settings(settings: Settings) -> EncoderSettings:
    section = settings.kinds["encoder"]
    assert isinstance(section, EncoderSettings)
    return section


def _encoder() -> "type[Body]":
    from qiqc.models.nn.encoder import Encoder

    return Encoder


def _onnx_encoder() -> "type[OnnxBody]":
    from qiqc.models.onnx.encoder import OnnxEncoder

    return OnnxEncoder


_NETWORK = replace(network_kind("encoder", _encoder, EncoderSizes, encoder_plan), reads="pieces", onnx=_onnx_encoder)


def _design_fine_tuned(section: EncoderSettings, situation: Situation) -> Design:
    checkpoint = situation.checkpoint
    assert checkpoint
    if section.hidden_dropout is not None:
        checkpoint = checkpoint.replace(sizes=checkpoint.sizes.replace(dropout=section.hidden_dropout))
    design = _NETWORK.design(section, replace(situation, checkpoint=checkpoint))
    own = {"encoder.layer_decay": section.layer_decay, "encoder.label_smoothing": section.label_smoothing}
    return replace(design, settings=design.settings | own)


def _fit_fine_tuned(design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
    data = starting_from_head(data, HEAD_RATE, design.settings["encoder.layer_decay"])
    if data.task.loss == "softmax" and not data.taught:
        smoothing = design.settings["encoder.label_smoothing"]
        data = replace(data, targets=data.targets * (1 - smoothing) + smoothing / data.task.outputs)
    return _NETWORK.fit(design, data, job)


def _design_frozen(section: FrozenSettings, situation: Situation) -> Design:
    return Design({"frozen.c": section.c}, architecture=situation.checkpoint)


def _fit_frozen(design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
    return fit_frozen(data, design.settings["frozen.c"])


FINE_TUNED = replace(
    _NETWORK, settings=EncoderSettings, design=_design_fine_tuned, fit=_fit_fine_tuned, sentence_rows=HEAD_ROWS
)
FROZEN = replace(
    _NETWORK,
    name="frozen",
    settings=FrozenSettings,
    design=_design_frozen,
    fit=_fit_frozen,
    iterative=False,
    sentence_rows=math.inf,
    head_only=True,
)


def sentence_vectors(checkpoint: Member, texts: Texts) -> np.ndarray:
    """The encoder's summary of each text, float32 [texts, dim]. `checkpoint` holds no output layer."""
    assert checkpoint.architecture
    dim = checkpoint.architecture.dim
    identity = {OUTPUT_KERNEL: np.eye(dim, dtype=np.float32), OUTPUT_BIAS: np.zeros(dim, np.float32)}
    architecture = checkpoint.architecture.replace(outputs=dim)
    return _NETWORK.load([Member(checkpoint.model, architecture, checkpoint.arrays | identity)], "float32")([texts])
