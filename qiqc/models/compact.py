"""The compact kind: a small RCNN that reads a checkpoint's word pieces, and carries its own vectors for them.

It is trained and scored as any RCNN is. Before training, the checkpoint's vectors are shortened. After it, they are
rounded to one byte a number. docs/compact.md has what each size costs.
"""

from dataclasses import replace

import numpy as np

from qiqc.core.config import flatten
from qiqc.core.settings import NetworkTraining, Size
from qiqc.models.architecture import Architecture, RcnnSizes
from qiqc.models.kind import Design, Situation
from qiqc.models.networks import network_kind, onnx_rcnn_body, rcnn_body
from qiqc.models.plan import Plan, Workload, word_network_plan
from qiqc.models.training import TUNED_VECTORS, Arrays, Fitted, Texts, TrainingData, TrainingJob

NAME = "compact"
DEFAULT_DIM = 128
VECTOR_BYTES = 10_500_000  # With the 9 MB tokenizer of a multilingual checkpoint, an export is still under 20 MB.
SPREAD = 0.4  # The standard deviation of a vector's numbers. The learning rates were chosen for it.
OTHER_PIECES = 4096  # About this many pieces that the texts lack also count towards the principal components.
INT8_LIMIT = 127


class CompactSizes(RcnnSizes):
    context: Size = 32
    latent: Size = 64


class CompactSettings(CompactSizes, NetworkTraining):
    dim: Size | None = None  # the length of a piece's vector


def _design(section: CompactSettings, situation: Situation) -> Design:
    assert situation.checkpoint
    fitting_dim = VECTOR_BYTES // max(1, situation.workload.pieces)
    dim = min(section.dim or min(DEFAULT_DIM, fitting_dim), situation.checkpoint.dim)
    sizes = CompactSizes.model_validate(section.model_dump(include=set(CompactSizes.model_fields)))
    architecture = Architecture(sizes=sizes, dim=dim, outputs=situation.outputs, max_len=situation.checkpoint.max_len)
    plan = _default_plan(situation.workload).overridden_by(situation.train).overridden_by(section)
    return Design(flatten({"train": plan.as_json(), NAME: sizes.as_json() | {"dim": dim}}), plan, architecture)


def _default_plan(workload: Workload) -> Plan:
    plan = word_network_plan(workload).replace(tune_vectors=True)
    if not workload.taught:
        return plan
    # So small a network needs longer and larger steps to follow its teacher, and tuned vectors need some noise.
    return plan.replace(epochs=max(plan.epochs, 7), learning_rate=8e-3, vector_dropout=0.1, word_dropout=0.03)


def _fit(design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
    assert design.architecture and data.texts.vectors is not None
    corpus = data.texts.corpus
    used_pieces = np.flatnonzero(np.bincount(corpus.take(data.rows).tokens))
    vectors = shortened(data.texts.vectors, used_pieces, design.architecture.dim)
    fitted = _RCNN.fit(design, replace(data, texts=Texts(corpus, vectors), pretrained={}), job)
    arrays = with_byte_vectors({TUNED_VECTORS: vectors} | fitted.arrays)
    # The validation rows are scored again, so that the blend and the rule are tuned on the model as it is stored.
    return replace(fitted, arrays=arrays, valid_logits=None)


def shortened(vectors: np.ndarray, used_pieces: np.ndarray, dim: int) -> np.ndarray:
    """The first `dim` principal components of `vectors` [pieces, width], as float32 [pieces, dim].

    The components are mostly those of the `used_pieces`, since most of a multilingual vocabulary is in other languages.
    """
    other_pieces = np.arange(0, len(vectors), max(1, len(vectors) // OTHER_PIECES))
    sample = vectors[np.union1d(used_pieces, other_pieces)]
    variances, directions = np.linalg.eigh(np.cov(sample, rowvar=False))  # in rising order
    scale = SPREAD / np.sqrt(variances[-dim:].mean())
    projection = (directions[:, -dim:] * scale).astype(np.float32)  # [width, dim]
    return vectors @ projection - sample.mean(axis=0) @ projection


def with_byte_vectors(arrays: Arrays) -> Arrays:
    """The same RCNN with int8 vectors. Each dimension's scale moves into the three kernels that read the vectors."""
    vectors = arrays[TUNED_VECTORS]
    scales = np.abs(vectors).max(axis=0).clip(min=np.finfo(np.float32).eps) / INT8_LIMIT  # [dim]
    reading = [name for name in arrays if name.startswith("rcnn/") and name.endswith("/kernel")]
    kernels = {name: arrays[name] * scales[:, None] for name in reading}
    return arrays | kernels | {TUNED_VECTORS: np.rint(vectors / scales).astype(np.int8)}


_RCNN = network_kind(NAME, rcnn_body, CompactSizes)
COMPACT = replace(_RCNN, reads="pieces", settings=CompactSettings, design=_design, fit=_fit, onnx=onnx_rcnn_body)
