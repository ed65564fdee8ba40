"""The part of `embed` that serves a pretrained encoder: the texts as its pieces, and its summaries of them."""

import math
import re
from pathlib import Path

import numpy as np

from qiqc.core.progress import bar
from qiqc.models.checkpoint import load_checkpoint
from qiqc.models.encoders import FROZEN, sentence_vectors
from qiqc.models.kind import Member
from qiqc.models.pieces import PieceTokenizer
from qiqc.models.texts_read import MOST_PIECES, length_limit
from qiqc.models.training import SentenceVectors, Texts
from qiqc.stages.artifacts.embedded import PiecesSummary, PieceVectors, SentencesSummary, save_sentences
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.task import Task

SAMPLED_TEXTS = 5000
PIECES_PER_WORD = 1.25
SPECIAL_PIECES = 2
CHUNK_ROWS = 16_384
WORD = re.compile(r"[^\W\d_]+")
CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def sample_texts(dataset: Dataset) -> list[str]:
    """Texts from all over the training table."""
    rows = dataset.rows("train")
    return dataset.column("text", rows[:: math.ceil(len(rows) / SAMPLED_TEXTS)])


def encode_pieces(dataset: Dataset, name: str, max_words: int | None, out: Path) -> PiecesSummary:
    """The texts in the pieces of the checkpoint `name`, and its weights. `max_words` is the user's `text.max_len`."""
    checkpoint = load_checkpoint(name)
    fields = dataset.rules.fields
    if max_words:
        max_len = int(max_words * PIECES_PER_WORD) + SPECIAL_PIECES
    else:
        sample = PieceTokenizer(checkpoint.tokenizer, MOST_PIECES, fields).encode(sample_texts(dataset))
        max_len = length_limit(sample.lengths)
    architecture = checkpoint.architecture(dataset.task.outputs, max_len)
    # A head fits better on vectors of one length, whether or not the checkpoint asks for them.
    architecture = architecture.replace(sizes=checkpoint.sizes.replace(normalise=True))
    tokenizer = PieceTokenizer(checkpoint.tokenizer, architecture.max_len, fields)
    corpus, whole_lengths = tokenizer.encode_and_measure(dataset.table["text"])
    PieceVectors.save(out, checkpoint, corpus)
    return PiecesSummary(
        checkpoint=name,
        architecture=architecture.as_json(),
        pieces=len(checkpoint.vectors),
        unknown_share=float(np.mean(corpus.tokens == tokenizer.unknown)),
        cut=int((whole_lengths > architecture.max_len).sum()),
    )


def encode_sentences(
    dataset: Dataset, summary: PiecesSummary, pieces_folder: Path, count: int, out: Path
) -> SentencesSummary:
    """The sentence vectors of `count` labelled rows. No label shapes them, so every fold can share them."""
    pieces = PieceVectors(dataset, pieces_folder)
    checkpoint = Member(FROZEN.name, summary.encoder(), pieces.pretrained())
    rows = np.sort(np.random.default_rng(0).permutation(dataset.labelled_rows())[:count])
    names = label_names(dataset.task) if dataset.rules.fields == 1 else {}
    tokenizer = PieceTokenizer(pieces.tokenizer_json, summary.encoder().max_len)
    corpus = pieces.texts().corpus.take(rows).followed_by(tokenizer.encode(list(names.values())))

    chunks = []
    with bar("sentence vectors", len(corpus), " rows") as progress:
        for chunk in np.array_split(np.arange(len(corpus)), math.ceil(len(corpus) / CHUNK_ROWS)):
            chunks.append(sentence_vectors(checkpoint, Texts(corpus.take(chunk), pieces.vectors)))
            progress.update(len(chunk))
    vectors, name_vectors = np.split(np.concatenate(chunks), [len(rows)])
    save_sentences(out, SentenceVectors(rows, vectors, np.array(list(names), np.int64), name_vectors))
    return SentencesSummary(rows=len(rows))


def label_names(task: Task) -> dict[int, str]:
    """The labels as phrases, by output: `card_arrival` is "card arrival". Codes such as `C12` say nothing."""
    if not task.has_probabilities:
        return {}
    phrases = [" ".join(WORD.findall(CAMEL_HUMP.sub(" ", label))).lower() for label in task.labels]
    is_code = [len(phrase.encode()) < 3 or phrases.count(phrase) > 1 for phrase in phrases]
    return {output: phrase for output, phrase in enumerate(phrases) if not is_code[output]}
