"""The kind `rcnn`: the RCNN over word vectors, whose contexts may first be trained as language models."""

from dataclasses import replace

import numpy as np

from qiqc.core.config import flatten
from qiqc.core.settings import Count, WordNetworkTraining
from qiqc.models.architecture import RcnnSizes
from qiqc.models.kind import Design, Member, Situation
from qiqc.models.networks import fit_body, network_kind, onnx_rcnn_body, rcnn_body
from qiqc.models.plan import language_model_plan
from qiqc.models.training import TUNED_VECTORS, Fitted, Texts, TrainingData, TrainingJob

NAME = "rcnn"


class RcnnSettings(RcnnSizes, WordNetworkTraining):
    pretrain: bool = False
    pretrain_epochs: Count | None = None


def _design(section: RcnnSettings, situation: Situation) -> Design:
    # From pretrained contexts it fits the labels sooner. Adversarial training holds that back, or else dropout must.
    overfits_early = section.pretrain and not section.adversarial
    workload = replace(situation.workload, overfits_early=overfits_early)
    design = _NETWORK.design(section, replace(situation, workload=workload))
    if not section.pretrain:
        return design
    assert design.architecture
    plan = language_model_plan(situation.texts, situation.workload.pretrained)
    plan = plan.replace(epochs=section.pretrain_epochs or plan.epochs, precision=design.plan.precision)
    sizes = {"cell": section.cell, "context": section.context, "vector_mix": list(design.vector_mix)}
    pretraining = replace(design, settings=flatten({"train": plan.as_json(), NAME: sizes}), plan=plan)
    return replace(design, settings=design.settings | {f"{NAME}.pretrain_epochs": plan.epochs}, pretraining=pretraining)


def _pretrain(design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
    from qiqc.models.nn.language_model import RcnnLanguageModel

    fitted = fit_body(RcnnLanguageModel, design, data, job)
    kept = {name: array for name, array in fitted.arrays.items() if name.startswith("rcnn/") or name == TUNED_VECTORS}
    return replace(fitted, arrays=kept)


def _word_wins(member: Member, texts: Texts) -> np.ndarray:
    from qiqc.models.nn.rcnn_wins import wins

    assert member.architecture and texts.vectors is not None
    return wins(member.architecture, member.arrays, texts.vectors, texts.corpus)


_NETWORK = network_kind(NAME, rcnn_body, RcnnSizes)
RCNN = replace(
    _NETWORK, settings=RcnnSettings, design=_design, pretrain=_pretrain, word_wins=_word_wins, onnx=onnx_rcnn_body
)
