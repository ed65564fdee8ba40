"""The linear model: TF-IDF of word and character n-grams, under one SVM or ridge regression for each output.

Its arrays are `order`, `fields` and `bias`, and for each unit ("word" and "char") `UNIT_keys`, `UNIT_idf` and
`UNIT_weights` [features, outputs]. Weights too many for that are kept as a sparse matrix in SciPy's CSR layout,
in `UNIT_weights`, `UNIT_weight_columns` and `UNIT_weight_offsets`.
"""

import math
import time

import numpy as np
from scipy import sparse

from qiqc.core.machine import cores, memory
from qiqc.data.corpus import Corpus
from qiqc.models.linear.features import features_of
from qiqc.models.linear.ngrams import UNITS, Documents, Ngrams, Unit, Vocabulary
from qiqc.models.linear.outputs import Outputs
from qiqc.models.linear.threads import in_threads
from qiqc.models.training import Arrays, Fitted, TrainingData, TrainingJob

SHARD_TOKENS = 2_000_000  # More text is fitted in shards whose weights are averaged, which bounds the memory.
MEMORY_PER_SHARD = 4 << 30  # One shard is fitted at a time for each this many bytes of the machine's memory.
SCORING_TOKENS = 500_000  # Each thread scores about this many at a time.
MAX_SCORING_THREADS = 8
DEADLINE_MARGIN = 3  # More shards are only begun if there is this many times the time that they need.


class Shards:
    """The training rows of `data` in shards, and their features. Word n-grams are up to `order` words long."""

    def __init__(self, data: TrainingData, order: int) -> None:
        self.corpus = data.texts.corpus
        self.order = order
        # Spliced texts may have more or fewer fields than real ones, which the median ignores.
        self.fields = 1 + int(np.median(self.corpus.separator_counts()[data.rows]))

        # Every shard has the same mix of classes, and at least one row of each.
        classes = data.targets.argmax(axis=1)
        by_class = data.rows[np.argsort(classes[data.rows], kind="stable")]
        one_of_each = by_class[np.unique(classes[by_class], return_index=True)[1]]
        self.rows = [np.union1d(part, one_of_each) for part in _dealt(self.corpus, by_class, SHARD_TOKENS)]

        # The first shard chooses the n-grams. Its features are kept until they are asked for.
        first = self._count(0)
        self.vocabularies = in_threads(Ngrams.vocabulary, first, cores())
        self._ready = {0: self._weigh(first)}
        self.widths = [part.shape[1] for part in self._ready[0]]  # the number of features of each unit

    def features(self, shard: int) -> sparse.csr_array:
        """The features [rows, features] of this `shard`: each unit's, and then a column of ones for the bias."""
        by_unit = self._ready.pop(shard, None) or self._weigh(self._count(shard))
        ones = sparse.csr_array(np.ones((len(self.rows[shard]), 1), np.float32))
        return sparse.hstack([*by_unit, ones], format="csr")

    def _count(self, shard: int) -> list[Ngrams]:
        documents = Documents.of(self.corpus.take(self.rows[shard]), self.fields)
        return in_threads(lambda unit: Ngrams(documents, unit, self.order), UNITS, cores())

    def _weigh(self, counted: list[Ngrams]) -> list[sparse.csr_array]:
        return in_threads(lambda pair: features_of(*pair), zip(counted, self.vocabularies, strict=True), cores())


def fit_linear(data: TrainingData, c: float | None, order: int, job: TrainingJob) -> Fitted:
    """Fit the linear model. Its arrays depend neither on a seed nor on the number of cores.

    Args:
        data: The task, and the texts with their targets and weights.
        c: The cost of an error against the size of the weights, as in LinearSVC. None takes the task's default.
        order: The number of words in the longest word n-gram.
        job: Its deadline, if any, may leave shards out.
    """
    started = time.time()
    outputs = Outputs(data, c)
    shards = Shards(data, order)

    def fit_shard(shard: int) -> sparse.csr_array:
        return outputs.fit(shards.features(shard), shards.rows[shard])

    # A model with few outputs cannot keep every core busy with one shard.
    at_once = max(1, min(cores() // outputs.fitted_count, memory() // MEMORY_PER_SHARD))
    total = sparse.csr_array((outputs.count, sum(shards.widths) + 1), dtype=np.float32)
    waiting = list(range(len(shards.rows)))
    rounds = 0
    while waiting:
        total = sum(in_threads(fit_shard, waiting[:at_once], at_once), start=total)
        waiting = waiting[at_once:]
        rounds += 1
        seconds_per_round = (time.time() - started) / rounds
        if job.deadline and time.time() + DEADLINE_MARGIN * seconds_per_round > job.deadline:
            break

    done = len(shards.rows) - len(waiting)
    arrays = _as_arrays(outputs.mean(total, done), shards, dense=outputs.are_dense(total.shape[1]))
    completed = done / len(shards.rows)
    return Fitted(arrays, completed * len(data.rows) / (time.time() - started), completed)


def linear_logits(models: list[Arrays], corpus: Corpus) -> np.ndarray:
    """The mean logits [texts, outputs] of these `models`, which must be of one run, for the texts of `corpus`."""
    order = int(models[0]["order"])
    fields = int(models[0].get("fields", 1))
    logits = np.tile(sum(model["bias"] for model in models), (len(corpus), 1))

    def add_logits(rows: np.ndarray) -> None:
        documents = Documents.of(corpus.take(rows), fields)
        for unit in UNITS:
            ngrams = Ngrams(documents, unit, order)
            logits[rows] += sum(_unit_logits(model, unit, ngrams) for model in models)

    blocks = _dealt(corpus, np.arange(len(corpus)), SCORING_TOKENS)
    in_threads(add_logits, blocks, min(cores(), MAX_SCORING_THREADS))
    return logits / len(models)


def _unit_logits(model: Arrays, unit: Unit, ngrams: Ngrams) -> np.ndarray:
    features = features_of(ngrams, Vocabulary(model[f"{unit}_keys"], model[f"{unit}_idf"]))
    weights = model[f"{unit}_weights"]
    if weights.ndim == 2:
        return features @ weights
    entries = (weights, model[f"{unit}_weight_columns"], model[f"{unit}_weight_offsets"])
    return (features @ sparse.csr_array(entries, (features.shape[1], len(model["bias"])))).toarray()


def _as_arrays(weights: sparse.csr_array, shards: Shards, dense: bool) -> Arrays:
    """Split the `weights` [outputs, features] by unit. The last feature is the bias."""
    by_feature = weights.T.tocsr()
    arrays = {"order": np.array(shards.order), "fields": np.array(shards.fields), "bias": by_feature[-1:].toarray()[0]}
    start = 0
    for unit, vocabulary, width in zip(UNITS, shards.vocabularies, shards.widths, strict=True):
        part = by_feature[start : start + width]
        start += width
        arrays[f"{unit}_keys"] = vocabulary.keys
        arrays[f"{unit}_idf"] = vocabulary.idf
        if dense:
            arrays[f"{unit}_weights"] = part.toarray()
        else:
            arrays[f"{unit}_weights"] = part.data
            arrays[f"{unit}_weight_columns"] = part.indices.astype(np.int32)
            arrays[f"{unit}_weight_offsets"] = part.indptr.astype(np.int32)
    return arrays


def _dealt(corpus: Corpus, rows: np.ndarray, tokens: int) -> list[np.ndarray]:
    """The `rows`, dealt like cards into parts of about this many `tokens` at most."""
    parts = min(len(rows), math.ceil(corpus.lengths[rows].sum() / tokens))
    return [rows[part::parts] for part in range(parts)]
