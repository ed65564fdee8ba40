"""Make a kind of model out of a Keras network. TensorFlow is imported only when one is trained or scored."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pydantic

from qiqc.core.config import flatten
from qiqc.core.settings import NetworkTraining, Section, WordNetworkTraining
from qiqc.models.architecture import Architecture
from qiqc.models.kind import Design, Kind, Member, Score, Situation
from qiqc.models.plan import Plan, Workload, word_network_plan
from qiqc.models.training import TUNED_VECTORS, Fitted, Texts, TrainingData, TrainingJob
from qiqc.models.vector_mix import VECTOR_MIX, mixed, mixed_width

if TYPE_CHECKING:
    from qiqc.models.nn.body import Body
    from qiqc.models.onnx.body import OnnxBody


def rcnn_body() -> "type[Body]":
    """Three kinds share this network. They read words, characters and pieces."""
    from qiqc.models.nn.rcnn import Rcnn

    return Rcnn


def onnx_rcnn_body() -> "type[OnnxBody]":
    from qiqc.models.onnx.rcnn import OnnxRcnn

    return OnnxRcnn


def network_kind(
    name: str,
    body: Callable[[], "type[Body]"],
    sizes: type[Section] = Section,
    defaults: Callable[[Workload], Plan] = word_network_plan,
) -> Kind:
    """The kind of a network that reads word vectors.

    Args:
        name: As `--model` takes it.
        body: Imports and returns the network's class.
        sizes: The settings that the class is built from. The kind's section has these and the training keys.
        defaults: How it is trained where the settings are silent.
    """

    def design(section: NetworkTraining, situation: Situation) -> Design:
        plan = defaults(situation.workload).overridden_by(situation.train).overridden_by(section)
        mix = section.vector_mix if isinstance(section, WordNetworkTraining) else ()
        architecture = situation.checkpoint or Architecture(
            sizes=sizes.model_validate(section.model_dump(include=set(sizes.model_fields))),
            dim=mixed_width(mix, situation.workload, plan.tune_vectors) if mix else situation.workload.dim,
            outputs=situation.outputs,
            max_len=situation.max_len,
        )
        settings = flatten({"train": plan.as_json(), name: architecture.sizes.as_json()})
        if mix:
            settings[f"{name}.vector_mix"] = list(mix)
        return Design(settings, plan, architecture, mix)

    def fit(design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
        return fit_body(body(), design, data, job)

    def load(members: Sequence[Member], precision: str) -> Score:
        each = [_load_member(body(), member, precision) for member in members]

        def score(texts: Iterable[Texts]) -> np.ndarray:
            logits = [score_one(its_texts) for score_one, its_texts in zip(each, texts, strict=True)]
            return np.mean(logits, axis=0)

        return score

    bases = (WordNetworkTraining,) if sizes is Section else (sizes, WordNetworkTraining)
    section = pydantic.create_model(f"{name} settings", __base__=bases)
    return Kind(name, "vectors", section, design, fit, load, sizes, iterative=True)


def fit_body(body: "type[Body]", design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
    """Train a network on the vectors that its design and its pretraining call for."""
    from qiqc.models.nn.fit import fit_network

    assert design.architecture and data.texts.vectors is not None
    vectors = data.texts.vectors
    own_arrays = {}  # They are stored with its weights, so that new texts get the same vectors.
    if design.vector_mix:
        own_arrays[VECTOR_MIX] = np.array(design.vector_mix, np.float32)
        vectors = mixed(vectors, own_arrays[VECTOR_MIX], design.architecture.dim)
    if TUNED_VECTORS in data.pretrained:
        vectors = own_arrays[TUNED_VECTORS] = data.pretrained[TUNED_VECTORS]
    data = replace(data, texts=Texts(data.texts.corpus, vectors))
    fitted = fit_network(body, design.architecture, design.plan, data, job)
    return replace(fitted, arrays=own_arrays | fitted.arrays)


def _load_member(body: "type[Body]", member: Member, precision: str) -> Callable[[Texts], np.ndarray]:
    from qiqc.models.nn.score import scorer_for

    assert member.architecture
    scorer = scorer_for(body, member.architecture, precision)
    weights = scorer.tensors(member.arrays)

    def score(texts: Texts) -> np.ndarray:
        assert texts.vectors is not None
        return scorer.logits(weights, texts.vectors, texts.corpus)

    return score
