"""The kind `chars`: an RCNN that reads a text character by character, and learns a vector for each character.

A character's row is its code point modulo the number of rows, so no list of characters has to be stored.
"""

from dataclasses import replace

import numpy as np

from qiqc.core.settings import MAX_TOKENS, NetworkTraining, Size
from qiqc.data.corpus import RESERVED, SEPARATOR, SEPARATOR_WORD, Corpus, offsets_of, spans
from qiqc.models.architecture import RcnnSizes
from qiqc.models.kind import Design, Member, Situation
from qiqc.models.networks import network_kind, onnx_rcnn_body, rcnn_body
from qiqc.models.plan import Plan, Workload, word_network_plan
from qiqc.models.training import TUNED_VECTORS, Fitted, Texts, TrainingData, TrainingJob

NAME = "chars"
ROWS = 8192
SPECIAL_ROWS = [*RESERVED, SEPARATOR_WORD]
CHARACTERS_PER_TOKEN = 5  # with the space that follows; it turns `text.max_len` into a number of characters


class CharacterSettings(RcnnSizes, NetworkTraining):
    dim: Size = 32  # the length of a character's vector


def as_characters(corpus: Corpus, max_len: int) -> Corpus:
    """The same texts with a token for each character, and a space after each word. Fields share `max_len`."""
    spelt = [f"{word} " for word in corpus.words]
    codes = np.frombuffer("".join(spelt).encode("utf-32-le", "surrogatepass"), np.int32)
    rows = len(SPECIAL_ROWS) + codes % (ROWS - len(SPECIAL_ROWS))
    words = Corpus([], rows, offsets_of(np.array(list(map(len, spelt)))))
    lengths = words.lengths.copy()
    special = SEPARATOR + 1 if corpus.has_fields else len(RESERVED)
    rows[words.offsets[:special]] = np.arange(special)  # These words stay one token each.
    lengths[:special] = 1

    tokens = rows[spans(words.offsets[corpus.tokens], lengths[corpus.tokens])]
    offsets = offsets_of(lengths[corpus.tokens])[corpus.offsets]
    return Corpus(corpus.words[:special], tokens, offsets).fitted(max_len)


def _default_plan(workload: Workload) -> Plan:
    # Characters are few and each is common, so their vectors need far less noise than words' do.
    plan = word_network_plan(workload)
    return plan.replace(epochs=plan.epochs + 2, dropout=0.1, vector_dropout=0.0, word_dropout=0.02)


def _design(section: CharacterSettings, situation: Situation) -> Design:
    per_token = 2 if situation.rules.level == "char" else CHARACTERS_PER_TOKEN
    max_len = min(MAX_TOKENS, situation.max_len * per_token)
    workload = replace(situation.workload, dim=section.dim)
    design = _RCNN.design(section, replace(situation, workload=workload, max_len=max_len))
    return replace(design, settings=design.settings | {f"{NAME}.dim": section.dim})


def _fit(design: Design, data: TrainingData, job: TrainingJob) -> Fitted:
    assert design.architecture
    corpus = as_characters(data.texts.corpus, design.architecture.max_len)
    vectors = np.zeros((ROWS, design.architecture.dim), np.float32)
    # A character that training never meets keeps a vector of zeros, and so adds no noise.
    met = np.flatnonzero(np.bincount(corpus.take(data.rows).tokens))
    vectors[met] = np.random.default_rng(job.seed).normal(size=(len(met), design.architecture.dim))
    fitted = _RCNN.fit(design, replace(data, texts=Texts(corpus, vectors)), job)
    return replace(fitted, arrays={TUNED_VECTORS: vectors} | fitted.arrays)


def _read(member: Member, texts: Texts) -> Texts:
    assert member.architecture
    return Texts(as_characters(texts.corpus, member.architecture.max_len), member.arrays[TUNED_VECTORS])


_RCNN = network_kind(NAME, rcnn_body, RcnnSizes, _default_plan)
CHARACTERS = replace(
    _RCNN, reads="words", settings=CharacterSettings, design=_design, fit=_fit, read=_read, onnx=onnx_rcnn_body
)
