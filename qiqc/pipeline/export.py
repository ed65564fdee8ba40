"""Gather a run's artifacts into one self-contained model."""

import json

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.data.text import RESERVED, tokenise
from qiqc.data.vectors.sources import Source, source_digest
from qiqc.data.vectors.stream import first_words
from qiqc.inference.model import Member, Model, Pieces, Vocabulary
from qiqc.models.architecture import Architecture
from qiqc.pipeline.runs import Run
from qiqc.stages.embed import matrix_for
from qiqc.stages.threshold import load_rule
from qiqc.tasks.decision import Blend

COMMON_WORDS = 200_000  # from the top of the vector file, which lists the commonest first


def model_of(run: Run, fold: int | None = None) -> Model:
    """The run's ensemble, or one fold's part of it, with the words of the run's own tables."""
    members = []
    for entry in run.members:
        if fold in (None, entry.summary["fold"]):
            described = entry.summary.get("architecture")
            arrays = dict(np.load(entry.path / "weights.npz"))
            members.append(Member(entry.summary["model"], described and Architecture(**described), arrays))
    blend = Blend(**json.loads((run.trained.path / "blend.json").read_text()))
    prepared = run.prepared.summary
    model = Model(
        labels=prepared["classes"],
        text=run.settings.text,
        members=members,
        blend=blend,
        rule=load_rule(run.decided.path),
        columns=prepared["columns"]["train"],
        scores=run.decided.summary,
        settings=run.settings.model_dump(),
    )
    if embedded := run.embeddings.get("encoder"):
        tokenizer = (embedded.path / "tokenizer.json").read_text(encoding="utf-8")
        model.pieces = Pieces(
            tokenizer, embedded.summary["architecture"]["max_len"], np.load(embedded.path / "vectors.npy")
        )
    if embedded := run.word_embedding:
        words = json.loads((run.prepared.path / "words.json").read_text())
        model.vocabulary = Vocabulary(
            words, np.load(embedded.path / "rows.npy"), np.load(embedded.path / "vectors.npy"), bool(run.sources)
        )
    return model


def exported_model(run: Run) -> Model:
    """The ensemble, with the vectors of common words that its tables happened to lack."""
    model = model_of(run)
    if not (model.vocabulary and run.word_embedding and run.sources):
        return model
    for i, source in enumerate(run.sources):
        trained_with = run.word_embedding.manifest["inputs"][f"vectors {i + 1}"]
        if (source.path and not source.path.is_file()) or source_digest(source, run.cache.digest) != trained_with:
            raise QiqcError(
                f"{source} has gone or changed since run {run.name} was trained. Put it back, or train again."
            )
    own = model.vocabulary
    known = set(own.words)
    common = dict.fromkeys(word for source in run.sources for word in _common_words(source))
    more = [word for word in common if word not in known and tokenise(word, model.text) == [word]][:COMMON_WORDS]
    # The words that are known to have vectors go along, or a file with no more to give would count as foreign.
    anchors = own.words[len(RESERVED) :][:1000]
    matrix = matrix_for([*RESERVED, *more, *anchors], run.sources, run.settings.vectors)[0]
    vectors = matrix[len(RESERVED) : len(RESERVED) + len(more)]
    vectors = np.pad(vectors, [(0, 0), (run.settings.vectors.own_dim, 0)])  # the texts taught nothing about these
    rows = np.concatenate([own.rows, len(own.vectors) + np.arange(len(more), dtype=np.int32)])
    model.vocabulary = Vocabulary(own.words + more, rows, np.concatenate([own.vectors, vectors]), own.flagged)
    return model


def _common_words(source: Source) -> list[str]:
    if not source.path:
        from qiqc.models.derived import own_words

        return own_words(source)
    return first_words(source, COMMON_WORDS)
