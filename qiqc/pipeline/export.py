"""Gather a run's artifacts into one self-contained model."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from qiqc.core.cache import InputFiles
from qiqc.core.errors import QiqcError
from qiqc.data.vectors.sources import Source
from qiqc.inference.model import Model
from qiqc.inference.vocabulary import Pieces, Vocabulary
from qiqc.models.kind import Member
from qiqc.models.kinds import kind_of
from qiqc.models.training import OUTPUT_BIAS, OUTPUT_KERNEL, TUNED_VECTORS
from qiqc.pipeline.choices import Decision, name_of, read_choice
from qiqc.pipeline.exported_words import exported_words
from qiqc.pipeline.runs import Run
from qiqc.pipeline.sources import source_digest, source_files
from qiqc.stages.artifacts.embedded import PiecesSummary, PieceVectors, WordVectors


def model_of(run: Run, decision: Decision, fold: int | None = None) -> Model:
    """The run's ensemble, or one fold's part of it. It has every word of the tables, so it is not to be shared."""
    dataset = run.dataset
    model = Model(
        task=dataset.task,
        rules=dataset.rules,
        columns=dataset.columns,
        members=_with_heads_merged(run.load_members(fold)),
        blend=run.blended.blend,
        rule=decision.rule,
        scores=decision.scores.as_json(),
        settings=replace(run.settings, threshold=decision.settings).as_json(),
        run=name_of(run),
        trained=datetime.fromtimestamp(run.entry.manifest.created, UTC).isoformat(timespec="seconds"),
    )
    if entry := run.embeddings.get("pieces"):
        pieces = PieceVectors(dataset, entry.path)
        max_len = PiecesSummary.model_validate(entry.manifest.summary).architecture["max_len"]
        readers = [member for member in model.members if kind_of(member.model).reads == "pieces"]
        vectors = None if all(TUNED_VECTORS in member.arrays for member in readers) else pieces.vectors
        model.pieces = Pieces(pieces.tokenizer_json, max_len, dataset.rules.fields, vectors)
    if entry := run.embeddings.get("vectors"):
        embedded = WordVectors(dataset, entry.path)
        pretrained = bool(run.summary.sources)
        words = dataset.corpus.words
        model.vocabulary = Vocabulary(words, embedded.rows, embedded.vectors, flagged=pretrained, borrows=pretrained)
    return model


def _with_heads_merged(members: list[Member]) -> list[Member]:
    """Members that differ only in their output layer become one, so that their encoder is stored and run once."""
    merged = []
    for model in dict.fromkeys(member.model for member in members):
        its_members = [member for member in members if member.model == model]
        if kind_of(model).head_only:
            head = {
                name: np.mean([member.arrays[name] for member in its_members], axis=0)
                for name in (OUTPUT_KERNEL, OUTPUT_BIAS)
            }
            its_members = [replace(its_members[0], arrays=its_members[0].arrays | head)]
        merged += its_members
    return merged


def exported_model(run: Run, decision: Decision) -> Model:
    """The ensemble, without the words that could give a text away and with common ones that its tables lacked."""
    model = model_of(run, decision)
    if model.vocabulary is None:
        return model
    sources = read_choice(run).sources
    _check_unchanged(run, sources)
    model.vocabulary, kept_rows = exported_words(run.dataset, model.vocabulary, sources, run.settings.vectors)
    for member in model.members:
        if kind_of(member.model).reads == "vectors" and TUNED_VECTORS in member.arrays:
            member.arrays[TUNED_VECTORS] = member.arrays[TUNED_VECTORS][kept_rows]
    return model


def _check_unchanged(run: Run, sources: list[Source]) -> None:
    for source, trained_with in zip(sources, run.summary.source_digests, strict=True):
        gone = source.path is not None and not source.path.is_file()
        if gone or source_digest(source, InputFiles(run.cache, source_files([source]))) != trained_with:
            raise QiqcError(
                f"{source} has gone or changed since run {run.name} was trained. Put it back, or train again."
            )
