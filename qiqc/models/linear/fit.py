"""Fit the linear model, in shards if there is much text."""

import time

import numpy as np
from scipy import sparse

from qiqc.core.machine import cores, memory
from qiqc.models.linear.features import features_of
from qiqc.models.linear.ngrams import UNITS, Documents, Ngrams
from qiqc.models.linear.outputs import Outputs
from qiqc.models.linear.parts import dealt
from qiqc.models.threads import in_threads
from qiqc.models.training import Arrays, Fitted, TrainingData, TrainingJob

SHARD_TOKENS = 2_000_000  # More text is fitted in shards whose weights are averaged, which bounds the memory.
MEMORY_PER_SHARD = 4 << 30  # One shard is fitted at a time for each this many bytes of the machine's memory.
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
        self.rows = [np.union1d(part, one_of_each) for part in dealt(self.corpus, by_class, SHARD_TOKENS)]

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
        arrays[f"{unit}_unknown_idf"] = np.array(vocabulary.unknown_idf, np.float32)
        if dense:
            arrays[f"{unit}_weights"] = part.toarray()
        else:
            arrays[f"{unit}_weights"] = part.data
            arrays[f"{unit}_weight_columns"] = part.indices.astype(np.int32)
            arrays[f"{unit}_weight_offsets"] = part.indptr.astype(np.int32)
    return arrays
