"""Score texts on ONNX Runtime, in memory that does not grow with the number or the length of the texts.

The first layer is folded into look-up tables of the texts' distinct words. The texts are then read in batches of
nearly one length, on every core.
"""

from collections.abc import Iterator

import numpy as np

from qiqc.core.machine import cores
from qiqc.models.onnx.body import Batch, OnnxBody
from qiqc.models.onnx.graph import Graph
from qiqc.models.onnx.session import Session
from qiqc.models.threads import in_threads
from qiqc.models.training import Texts

MAX_TABLE_BYTES = 1 << 27
WORDS_AT_ONCE = 512  # Their rows of the tables fit in the processor's cache.
PADDING_SHARE = 1 / 16  # A batch may have this share of its slots as padding. More costs more than another batch.


class Scorer:
    """One member's `body`, ready to score."""

    def __init__(self, body: OnnxBody) -> None:
        self.body = body
        dim = body.architecture.dim

        graph = Graph()
        for table in body.project(graph, graph.input(np.float32, ["words", dim])):
            graph.output(table)
        self._project = Session(graph)
        # After the words' rows, a table may have some of the body's own, such as one for padding.
        self._last_rows = [table[1:].copy() for table in self._project.run(np.zeros((1, dim), np.float32))]
        widths = [rows.shape[1] for rows in self._last_rows]
        self._max_words = MAX_TABLE_BYTES // (np.float32().nbytes * sum(widths))

        graph = Graph()
        batch = Batch(graph.input(np.int64, ["texts", "steps"]), graph.input(np.bool_, ["texts", "steps"]))
        tables = [graph.input(np.float32, [None, width]) for width in widths]
        graph.output(body.logits(graph, tables, batch))
        self._read = Session(graph)

    def logits(self, texts: Texts) -> np.ndarray:
        """The logits of each of the `texts`, float32 [texts, outputs]. Each is read up to `max_len`."""
        corpus = texts.corpus
        assert texts.vectors is not None
        max_len = self.body.architecture.max_len
        if len(corpus) == 1:
            return self._logits_of_one(texts.vectors[corpus.tokens[:max_len]])
        if corpus.lengths.max(initial=0) > max_len:
            corpus = corpus.take(np.arange(len(corpus)), max_len)

        words, corpus = corpus.renumbered()
        if len(words) > self._max_words:
            halves = np.array_split(np.arange(len(corpus)), 2)
            return np.concatenate([self.logits(texts.take(rows)) for rows in halves])
        tables = self._tables(texts.vectors[words])
        logits = np.empty((len(corpus), self.body.architecture.outputs), np.float32)

        def score_batch(rows: np.ndarray) -> None:
            lengths = corpus.lengths[rows]
            steps = np.arange(lengths[0])
            # Padding is filled with whatever follows the text.
            tokens = corpus.tokens.take(corpus.offsets[rows, None] + steps, mode="clip")
            (logits[rows],) = self._read.run(tokens.astype(np.int64), steps < lengths[:, None], *tables)

        in_threads(score_batch, self._batches(corpus.lengths), cores())
        return logits

    def _logits_of_one(self, vectors: np.ndarray) -> np.ndarray:
        """For one text, finding its distinct words and its batch would take longer than reading it."""
        tokens = np.arange(len(vectors), dtype=np.int64)[None]
        (logits,) = self._read.run(tokens, np.ones(tokens.shape, bool), *self._tables(vectors))
        return logits

    def _tables(self, vectors: np.ndarray) -> list[np.ndarray]:
        words = len(vectors)
        if words <= WORDS_AT_ONCE:
            return self._project.run(vectors.astype(np.float32, copy=False))
        tables = [np.empty((words + len(rows), rows.shape[1]), np.float32) for rows in self._last_rows]
        for table, rows in zip(tables, self._last_rows, strict=True):
            table[words:] = rows

        def fill(start: int) -> None:
            stop = min(start + WORDS_AT_ONCE, words)
            for table, part in zip(tables, self._tables(vectors[start:stop]), strict=True):
                table[start:stop] = part[: stop - start]

        in_threads(fill, range(0, words, WORDS_AT_ONCE), cores())
        return tables

    def _batches(self, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """The rows of each batch, longest first."""
        order = np.argsort(-lengths, kind="stable")
        lengths = lengths[order]
        allowed_padding = self.body.slots * PADDING_SHARE if self.body.reads_padding else 0
        start = 0
        while start < len(order):
            steps = lengths[start]
            fitting = lengths[start : start + max(1, self.body.slots // steps)]
            count = np.searchsorted(np.cumsum(steps - fitting), allowed_padding, side="right")
            yield order[start : start + count]
            start += int(count)
