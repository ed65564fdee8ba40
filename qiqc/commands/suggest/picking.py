"""Choose rows to label from their estimates and texts alone: unsure, varied, and with turns for the rarest labels.

Rows are taken one at a time. Most turns go to the row whose two likeliest classes are closest (margin sampling), and
the others to the row that is most in doubt for the label with the fewest examples. A row is worth less the more it
resembles one that is already taken. `scripts/accuracy/suggest.py` measures this against random choice.
"""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from qiqc.data.text import TextRules, tokenise
from qiqc.tasks.rule import Rule
from qiqc.tasks.task import Task

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# One turn in this many is the rarest label's. Only classes compete for a row, so without them every turn is.
LABEL_TURN_EVERY = {"softmax": 5, "sigmoid": 1, "squared": 1}
VARIETY = 0.25  # A row's worth is multiplied by (1 - its cosine with the nearest row taken) to this power.
SHORTLIST = 20  # For each row wanted, this many are compared by their words.
BATCH_ROWS = 2000  # Time grows with the square of the rows that are taken together.
CHARACTERS_COMPARED = 2000
HASHED_WORDS = 2**18
WORDS = TextRules(lowercase=True)
DIGITS = re.compile(r"\d+")
SEED = 0


@dataclass(frozen=True)
class Worth:
    """What a label on each row would be worth, from 0 up."""

    overall: np.ndarray  # [rows]
    by_label: np.ndarray  # [rows, labels]
    shares: np.ndarray  # [rows, labels]: the examples that the row is expected to add

    def take(self, rows: np.ndarray) -> "Worth":
        return Worth(self.overall[rows], self.by_label[rows], self.shares[rows])


def pick(task: Task, estimates: np.ndarray, texts: pa.ChunkedArray, examples: np.ndarray, count: int) -> np.ndarray:
    """The positions of the rows that are most worth labelling, best first. Memory is linear in the rows.

    Args:
        task: What is predicted.
        estimates: The model's, for the rows to choose from, [rows, outputs].
        texts: Their texts.
        examples: How many labelled rows each label has so far, [outputs].
        count: How many rows to choose. If there are fewer, all are chosen.
    """
    worth = _worth(task, estimates)
    examples = examples.astype(float) if task.has_probabilities else np.zeros(worth.shares.shape[1])
    count = min(count, len(estimates))
    chosen = np.zeros(0, int)
    while len(chosen) < count:
        wanted = min(count - len(chosen), BATCH_ROWS)
        shortlist = _shortlist(worth, np.delete(np.arange(len(estimates)), chosen), wanted)
        vectors = _word_vectors(texts.take(shortlist).to_pylist())
        taken, examples = _take_turns(worth.take(shortlist), vectors, examples, wanted, LABEL_TURN_EVERY[task.loss])
        chosen = np.append(chosen, shortlist[taken])
    return chosen


def _worth(task: Task, estimates: np.ndarray) -> Worth:
    if task.has_probabilities:
        return Worth(1 - task.margin(Rule(), estimates), estimates * (1 - estimates), estimates)
    # A number does not say how sure it is. Bands of its range stand for labels, and chance orders a band's rows.
    bands = task.strata(estimates)
    in_band = (bands[:, None] == np.unique(bands)).astype(np.float32)  # [rows, bands]
    chance = np.random.default_rng(SEED).random(len(bands), np.float32)
    return Worth(chance, in_band * chance[:, None], in_band)


def _shortlist(worth: Worth, rows: np.ndarray, wanted: int) -> np.ndarray:
    """Those of `rows` that are among the best overall or for some label."""

    def best(values: np.ndarray, count: int) -> np.ndarray:
        return rows if count >= len(rows) else rows[np.argpartition(-values[rows], count)[:count]]

    for_each_label = math.ceil(SHORTLIST * wanted / worth.by_label.shape[1])
    lists = [best(values, for_each_label) for values in worth.by_label.T]
    return np.unique(np.concatenate([best(worth.overall, SHORTLIST * wanted), *lists]))


def _word_vectors(texts: list[str]) -> "csr_matrix":
    """Hashed TF-IDF vectors of length 1, [texts, HASHED_WORDS]."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    hashing = HashingVectorizer(analyzer=_words, n_features=HASHED_WORDS, alternate_sign=False, norm=None)
    return TfidfTransformer(sublinear_tf=True).fit_transform(hashing.transform(texts))


def _words(text: str) -> list[str]:
    """Without digits, since two messages from one template differ mainly in an order's number or a date."""
    return tokenise(DIGITS.sub("", text[:CHARACTERS_COMPARED]), WORDS)


def _take_turns(
    worth: Worth, vectors: "csr_matrix", examples: np.ndarray, wanted: int, label_turn_every: int
) -> tuple[list[int], np.ndarray]:
    """The rows in the order taken, and the examples that each label is then expected to have."""
    examples = examples.copy()
    by_word = vectors.T.tocsr()  # [words, rows]
    nearest = np.zeros(len(worth.overall))  # the cosine with the nearest row taken
    is_taken = np.zeros(len(worth.overall), bool)
    taken = []
    for turn in range(wanted):
        rarest = int(examples.argmin())
        is_label_turn = turn % label_turn_every == 0
        values = worth.by_label[:, rarest] if is_label_turn else worth.overall
        row = int(np.where(is_taken, -1, values * (1 - nearest) ** VARIETY).argmax())
        taken.append(row)
        is_taken[row] = True
        nearest = np.maximum(nearest, (vectors[row] @ by_word).toarray()[0].clip(max=1))
        if is_label_turn:
            # It counts in full, or a label that the pool lacks would have every turn.
            examples[rarest] += 1
        else:
            examples += worth.shares[row]
    return taken, examples
