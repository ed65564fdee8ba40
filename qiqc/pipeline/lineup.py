"""Decide which models a run trains, and fetch the checkpoint that they need."""

import numpy as np

from qiqc.core.config import Settings
from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.core.settings import NetworkTraining, TrainSettings
from qiqc.data.inputs import Inputs
from qiqc.data.vectors.sources import Source
from qiqc.models import default
from qiqc.models.checkpoint import load_checkpoint
from qiqc.models.checkpoint_files import Unreachable, locate, tokenizer_definition
from qiqc.models.default import Pretrained, Table
from qiqc.models.encoders import encoder_settings
from qiqc.models.kinds import KINDS, kind_of
from qiqc.models.lineup import Lineup
from qiqc.models.pieces import PieceTokenizer
from qiqc.models.texts_read import MOST_PIECES, is_english, length_limit
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.encode import sample_texts


def decide_lineup(dataset: Dataset, inputs: Inputs, sources: list[Source], settings: Settings) -> Lineup:
    """`sources` are the word vectors that were named or found."""
    for source in sources:
        if source.checkpoint:
            locate(source.checkpoint, settings.train.offline)
    has_vectors = bool(sources or inputs.vectors)
    if settings.train.models:
        return _named(settings.train.models, dataset, has_vectors, settings)

    reason = _reason_for_rcnn(has_vectors, settings)
    if not reason:
        try:
            return _automatic(dataset, settings)
        except Unreachable as error:
            if encoder_settings(settings).checkpoint:
                raise
            log.warning("%s Training goes on without a pretrained encoder, which scores lower on small tables.", error)
            reason = "no pretrained encoder could be downloaded"
    models = default.without_download(len(dataset.rows("train")))
    return _named(models, dataset, has_vectors, settings).replace(reason=reason)


def teachers_of(models: tuple[str, ...], train: TrainSettings) -> list[str]:
    """The teacher, if there is one and any of the `models` can be taught."""
    return [train.teacher] if train.teacher and any(kind_of(model).iterative for model in models) else []


def _reason_for_rcnn(has_vectors: bool, settings: Settings) -> str:
    """Why the default does not choose for itself, or nothing if it does."""
    if settings.train.teacher:
        return "a teacher needs a student"
    if has_vectors and settings.train.effort != "best":
        return "the word vectors are given"
    if settings.train.offline and not encoder_settings(settings).checkpoint:
        return "--offline rules out a pretrained encoder"
    # A learning rate that was meant for the RCNN would wreck an encoder.
    word_networks = tuple(f"{name}." for name, kind in KINDS.items() if kind.reads == "vectors")
    for_any_network = {f"train.{key}" for key in NetworkTraining.model_fields if key != "precision"}
    for key in settings.chosen():
        if key.startswith((*word_networks, "vectors.")) or key in for_any_network:
            return "" if settings.train.effort == "best" else f"{key} is set"
    return ""


def _named(models: tuple[str, ...], dataset: Dataset, has_vectors: bool, settings: Settings) -> Lineup:
    train = settings.train
    teachers = teachers_of(models, train)
    checkpoint = None
    if any(kind_of(model).reads == "pieces" for model in (*models, *teachers)):
        checkpoint = encoder_settings(settings).checkpoint or _for_language(dataset, settings)[0].name
        locate(checkpoint, train.offline)
    if train.refit and teachers:
        raise QiqcError("train.refit cannot be used with a teacher, which belongs to one fold. Drop one of the two.")
    # Otherwise an export would hold an encoder for each fold.
    spares_encoders = dataset.folds > 1 and not teachers and any(kind_of(model).is_encoder for model in models)
    refit = spares_encoders if train.refit is None else train.refit
    return Lineup(
        models=models,
        checkpoint=checkpoint,
        # A student with no other vectors takes them from its teacher's checkpoint, which is at hand.
        derives_vectors=not has_vectors and any(kind_of(teacher).reads == "pieces" for teacher in teachers),
        refit=refit and _can_refit(dataset),
    )


def _automatic(dataset: Dataset, settings: Settings) -> Lineup:
    train = settings.train
    if name := encoder_settings(settings).checkpoint:
        locate(name, train.offline)
        weights = sum(array.size for array in load_checkpoint(name).arrays.values())
        checkpoints = [Pretrained(name, weights / default.WEIGHTS_AT_SIZE_1)]
        language = ""
    else:
        checkpoints = _for_language(dataset, settings)
        language = " in English" if default.SMALL in checkpoints else " that are not in English"
    table = _table(dataset, tokenizer_definition(checkpoints[-1].name), train.refit)
    best = train.effort == "best"
    seconds = default.allowed_seconds(table.rows, best, train.time_budget)
    lineup = default.choose(table, checkpoints, seconds, best)
    if lineup.checkpoint:
        locate(lineup.checkpoint)
    return lineup.replace(reason=f"{table.rows:,} texts{language}, of {table.tokens_per_row:.0f} tokens on average")


def _for_language(dataset: Dataset, settings: Settings) -> list[Pretrained]:
    """The checkpoints that can read the texts and that the effort allows, strongest first."""
    if not is_english(sample_texts(dataset), lambda: tokenizer_definition(default.SMALL.name, settings.train.offline)):
        return [default.MULTILINGUAL]
    return [default.BASE, default.SMALL] if settings.train.effort == "best" else [default.SMALL]


def _table(dataset: Dataset, tokenizer: str, refit: bool | None) -> Table:
    rows = dataset.all_training_rows()
    pieces = PieceTokenizer(tokenizer, MOST_PIECES, dataset.rules.fields).encode(sample_texts(dataset)).lengths
    max_pieces = length_limit(pieces)
    return Table(
        rows=len(rows),
        test_rows=len(dataset.rows("test")),
        folds=dataset.folds,
        fold_rows=len(dataset.validation_rows(0)),
        can_refit=_can_refit(dataset) and refit is not False,
        words=len(dataset.corpus.words),
        tokens_per_row=float(np.minimum(dataset.corpus.lengths[rows], dataset.max_len).mean()),
        pieces_per_row=float(np.minimum(pieces, max_pieces).mean()),
        max_pieces=max_pieces,
    )


def _can_refit(dataset: Dataset) -> bool:
    """With a --valid table, the one fold has learnt from every training row already."""
    return not len(dataset.rows("valid"))
