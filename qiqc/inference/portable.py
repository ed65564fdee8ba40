"""A model as one ONNX graph and a tokenizer, for programs that have no qiqc. docs/export.md shows how to run it."""

import json
from pathlib import Path

import numpy as np

from qiqc.core.checksummed import write_checksummed
from qiqc.core.errors import QiqcError
from qiqc.core.records import Json, Record
from qiqc.core.version import VERSION
from qiqc.data.corpus import PAD
from qiqc.inference.folder import ONNX_INDEX, TOKENIZER, digests_in, write_folder
from qiqc.inference.model import Model
from qiqc.inference.vocabulary import Pieces
from qiqc.models.kinds import kind_of
from qiqc.models.onnx.body import Batch
from qiqc.models.onnx.graph import Graph, Value
from qiqc.models.training import TUNED_VECTORS
from qiqc.tasks.rule import Rule
from qiqc.tasks.task import Task

GRAPH = "model.onnx"
MAX_FIELDS = 2  # A tokenizer takes a text or a pair of them.
MAX_WEIGHT_BYTES = 2_140_000_000  # One .onnx file holds 2 GiB, its operators included.


class PortableIndex(Record):
    """labels.json"""

    written_by: str
    run: str | None
    trained: str | None
    models: list[str]
    text_columns: list[str]
    labels: list[str]  # one for each column of the graph's output
    task: Json
    rule: Rule
    scores: Json
    files: dict[str, str]  # the SHA-256 of every other file


def is_portable(model: str) -> bool:
    """Whether this kind of model needs only a tokenizer.json and a graph. Words need qiqc's own tokenizer."""
    return kind_of(model).reads == "pieces" and kind_of(model).onnx is not None


def save_portable(model: Model, out: Path) -> None:
    """Write the folder `out`. Every kind in the `model` must be portable."""
    pieces = model.pieces
    assert pieces
    if pieces.fields > MAX_FIELDS:
        raise QiqcError(
            f"The model reads {pieces.fields} text columns, and a tokenizer.json joins at most {MAX_FIELDS}. "
            "Train on fewer, or export without --onnx."
        )
    graph = _graph_of(model, pieces)
    if sum(array.nbytes for array in graph.constants.values()) > MAX_WEIGHT_BYTES:
        raise QiqcError(
            f"The weights of these {len(model.members)} member(s) are more than the 2 GiB that {GRAPH} can hold. "
            "Train fewer folds or seeds, or `--config compact`."
        )

    def write(folder: Path) -> None:
        (folder / GRAPH).write_bytes(graph.as_bytes())
        (folder / TOKENIZER).write_text(_tokenizer_of(pieces), encoding="utf-8")
        index = PortableIndex(
            written_by=f"qiqc {VERSION}",
            run=model.run,
            trained=model.trained,
            models=list(model.blend.weights),
            text_columns=list(model.columns.text),
            labels=model.labels,
            task=model.task.as_json(),
            rule=model.rule,
            scores=model.scores,
            files=digests_in(folder),
        )
        write_checksummed(folder / ONNX_INDEX, index.as_json())

    write_folder(out, write)


def _graph_of(model: Model, pieces: Pieces) -> Graph:
    """From a padded batch of pieces to the blend's calibrated estimates."""
    graph = Graph()
    ids = graph.input(np.int64, ["texts", "steps"], "input_ids")
    mask = graph.input(np.int64, ["texts", "steps"], "attention_mask")
    # As in qiqc, the tables have a row only for each distinct piece of the batch.
    distinct, _, places = graph.several(3, "Unique", graph.Reshape(ids, [-1]))
    batch = Batch(graph.Reshape(places, graph.Shape(ids)), graph.cast(mask, np.bool_))

    terms = []
    for name, weight in model.blend.weights.items():
        members = model.members_of(name)
        body = kind_of(name).onnx
        for member in members:
            stored_vectors = member.arrays.get(TUNED_VECTORS, pieces.vectors)
            assert body and member.architecture and stored_vectors is not None
            network = body()(member.architecture, member.arrays)
            vectors = graph.cast(graph.Gather(stored_vectors, distinct), np.float32)
            logits = network.logits(graph, network.project(graph, vectors), batch)
            terms.append(graph.Mul(logits, weight / len(members)))
    scaled = graph.Mul(graph.Sum(*terms), np.array(model.blend.scales or 1, np.float32))
    logits = graph.Add(scaled, np.array(model.blend.bias, np.float32))

    output = "probabilities" if model.task.has_probabilities else "numbers"
    graph.output(_link(graph, model.task, logits), ["texts", model.task.outputs], output)
    return graph


def _link(graph: Graph, task: Task, logits: Value) -> Value:
    """`Task.link`, which follows from the task's loss."""
    if task.loss == "softmax":
        return graph.Softmax(logits)
    if task.loss == "sigmoid":
        return graph.Sigmoid(logits)
    # Under the squared loss it is a straight line, so two points give it.
    at_zero, at_one = task.link(np.outer([0, 1], np.ones(task.outputs)))
    return graph.Add(graph.Mul(logits, (at_one - at_zero).astype(np.float32)), at_zero.astype(np.float32))


def _tokenizer_of(pieces: Pieces) -> str:
    """The checkpoint's tokenizer.json, set to cut texts as qiqc does, and to pad a batch on the right."""
    truncation = {"direction": "Right", "max_length": pieces.max_len, "strategy": "LongestFirst", "stride": 0}
    padding = {
        "strategy": "BatchLongest",
        "direction": "Right",
        "pad_to_multiple_of": None,
        "pad_id": PAD,  # Any piece would do, since the mask hides it.
        "pad_type_id": 0,
        "pad_token": "[PAD]",
    }
    definition = json.loads(pieces.tokenizer_json) | {"truncation": truncation, "padding": padding}
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))
