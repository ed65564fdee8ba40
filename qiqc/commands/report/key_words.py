"""The word of a text that weighs most with a model.

As in the RCNN's paper, that is the one that decides the most features. Other kinds of model do not say which that is,
so there it is the word whose deletion moves the score most.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from qiqc.data.corpus import RESERVED, SEPARATOR_WORD
from qiqc.data.text import token_spans
from qiqc.inference.explain import without
from qiqc.inference.model import Model, TextBlock
from qiqc.models.kinds import kind_of

LONGEST_WORD = 40
# Deleting each word in turn costs the square of a text's length, so only its start is read.
TOKENS_OF_A_TEXT = 32
CHARACTERS_OF_A_TEXT = TOKENS_OF_A_TEXT * LONGEST_WORD


@dataclass(frozen=True)
class KeyWord:
    """A text's key word between its neighbours, in lower case. A neighbour that is no word is None."""

    before: str | None
    word: str
    after: str | None


def key_words(model: Model, texts: pa.ChunkedArray, output: int, sign: int, most_tokens: int) -> list[KeyWord]:
    """The key word of each text that has one.

    Args:
        model: Whose key words they are.
        texts: As `Model.logits` takes them.
        output: The class, label or target column that the words speak for.
        sign: 1 for words that raise that output, and -1 for words that lower it.
        most_tokens: Where words have to be deleted, texts are taken until the model has this many tokens to read.
    """
    weighed = _by_wins(model, texts) or _by_deletion(model, texts, output, sign, most_tokens)
    return list(filter(None, (_heaviest(tokens, weights) for tokens, weights in weighed)))


type Weighed = tuple[Sequence[str], np.ndarray]  # a text's tokens, and the weight of each


def _by_wins(model: Model, texts: pa.ChunkedArray) -> list[Weighed]:
    for member in model.members:
        if (word_wins := kind_of(member.model).word_wins) and len(texts):
            read = TextBlock(model, texts).read_by(member)
            tokens = [read.corpus.words[token] for token in read.corpus.tokens]
            wins = word_wins(member, read)
            return [(tokens[start:end], wins[start:end]) for start, end in pairwise(read.corpus.offsets)]
    return []


def _by_deletion(model: Model, texts: pa.ChunkedArray, output: int, sign: int, most_tokens: int) -> list[Weighed]:
    tokenised = []
    variants: list[str] = []  # each text, followed by itself without each of its tokens
    for whole in texts.to_pylist():
        text, spans = token_spans(whole[:CHARACTERS_OF_A_TEXT], model.rules)
        if len(spans) > TOKENS_OF_A_TEXT:
            text = without(text, spans[TOKENS_OF_A_TEXT:])
            spans = spans[:TOKENS_OF_A_TEXT]
        tokenised.append([text[start:end] for start, end in spans])
        variants += [text, *(without(text, [span]) for span in spans)]
        most_tokens -= len(spans) ** 2
        if most_tokens <= 0:
            break
    logits = model.logits(pa.chunked_array([variants], pa.large_string()))
    evidence = sign * model.task.evidence(logits, output)
    by_text = np.split(evidence, np.cumsum([len(tokens) + 1 for tokens in tokenised], dtype=np.int64))
    return [(tokens, scores[0] - scores[1:]) for tokens, scores in zip(tokenised, by_text, strict=False)]


def _heaviest(tokens: Sequence[str], weights: np.ndarray) -> KeyWord | None:
    words = [token.lower() if _is_word(token) else None for token in tokens]
    weights = np.where([word is not None for word in words], weights, 0)
    if weights.max(initial=0) <= 0:
        return None
    key = int(weights.argmax())
    before, _, after = [None, *words, None][key : key + 3]
    return KeyWord(before, tokens[key].lower(), after)


def _is_word(token: str) -> bool:
    """An emoji counts as a word, and punctuation does not."""
    if token in RESERVED or token == SEPARATOR_WORD or len(token) > LONGEST_WORD:
        return False
    return any(character.isalnum() or unicodedata.category(character) == "So" for character in token)
