"""Score texts with trained linear models."""

import numpy as np
from scipy import sparse

from qiqc.core.machine import cores
from qiqc.data.corpus import Corpus
from qiqc.models.linear.features import features_of
from qiqc.models.linear.ngrams import UNITS, Documents, Ngrams, Unit, Vocabulary
from qiqc.models.linear.parts import dealt
from qiqc.models.threads import in_threads
from qiqc.models.training import Arrays

SCORING_TOKENS = 500_000  # Each thread scores about this many at a time.
MAX_SCORING_THREADS = 8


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

    blocks = dealt(corpus, np.arange(len(corpus)), SCORING_TOKENS)
    in_threads(add_logits, blocks, min(len(blocks), cores(), MAX_SCORING_THREADS))
    return logits / len(models)


def _unit_logits(model: Arrays, unit: Unit, ngrams: Ngrams) -> np.ndarray:
    unknown_idf = float(model.get(f"{unit}_unknown_idf", 0))  # Format 1 has none.
    features = features_of(ngrams, Vocabulary(model[f"{unit}_keys"], model[f"{unit}_idf"], unknown_idf))
    weights = model[f"{unit}_weights"]
    if weights.ndim == 2:
        return features @ weights
    entries = (weights, model[f"{unit}_weight_columns"], model[f"{unit}_weight_offsets"])
    return (features @ sparse.csr_array(entries, (features.shape[1], len(model["bias"])))).toarray()
