"""Split texts into tokens and number their words. Training and prediction share this code."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.records import Record
from qiqc.core.settings import Count, TokenLevel
from qiqc.data.corpus import FIELD_SEPARATOR as FIELD_SEPARATOR
from qiqc.data.corpus import RESERVED, SEPARATOR_WORD, UNKNOWN, UNSPACED, Corpus, offsets_of
from qiqc.data.text_cleaning import LINE_BREAK, normal_form, without_markup

SKIN_TONES = "\U0001f3fb-\U0001f3ff"
FLAG_HALVES = "\U0001f1e6-\U0001f1ff"
NON_JOINER = "\u200c"
JOINER = "\u200d"
MARKS_ARE_WITHIN = range(0x300, 0xFE30)
# For so little text, Python alone is quicker than Arrow's fixed costs.
FEW_TEXTS = 8
FEW_CHARACTERS = 500


class TextRules(Record):
    """How a model's texts become tokens. A trained model keeps its rules for good.

    Version 2 of the tokenizer decodes HTML's entities and line breaks, drops invisible characters, keeps a
    zero-width joiner inside its word, and normalises the words of a vector file as it does the texts.
    """

    level: TokenLevel = "word"
    lowercase: bool = False
    version: Literal[1, 2] = 2
    fields: Count = 1  # the number of text columns


def join_fields(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One text for each row of these `columns` of strings, with FIELD_SEPARATOR between its cells."""
    if len(columns) == 1:
        return columns[0]
    string_type = columns[0].type
    cells = [pc.replace_substring(column.cast(string_type), FIELD_SEPARATOR, " ") for column in columns]
    separator = pa.scalar(FIELD_SEPARATOR, string_type)
    return pc.binary_join_element_wise(*cells, separator, null_handling="replace")


def normalise(text: str, version: int) -> str:
    """The `text` as this `version` of the tokenizer sees it, in its own letter case."""
    return normal_form(without_markup(text) if version >= 2 else text)


def tokenise(text: str, rules: TextRules) -> list[str]:
    """The tokens of one `text` under these `rules`."""
    tokenise_field = _field_tokeniser(rules)
    if rules.fields == 1:
        return tokenise_field(text)
    first, *others = text.split(FIELD_SEPARATOR)
    tokens = tokenise_field(first)
    for field in others:
        tokens += [SEPARATOR_WORD, *tokenise_field(field)]
    return tokens


def token_spans(text: str, rules: TextRules) -> tuple[str, list[tuple[int, int]]]:
    """The normalised `text`, and where each of its tokens under `rules` starts and ends. Separators are not listed."""
    text = normalise(text, rules.version)
    # Python counts FIELD_SEPARATOR as white space, so no token holds it.
    matches = _token_pattern(rules.level, rules.version).finditer(text)
    return text, [match.span() for match in matches]


def encode(texts: Sequence[str] | pa.ChunkedArray, rules: TextRules) -> Corpus:
    """Tokenise `texts` under `rules`, and number their words in order of first appearance.

    Arrow splits the texts at white space into segments, so Python only has to tokenise each distinct segment.
    """
    reserved = [*RESERVED, SEPARATOR_WORD] if rules.fields > 1 else list(RESERVED)
    if len(texts) <= FEW_TEXTS:
        few = texts.to_pylist() if isinstance(texts, pa.ChunkedArray) else texts
        if sum(map(len, few)) <= FEW_CHARACTERS:
            return _encode_each(few, rules, reserved)
    segments, segments_per_text = _segments(texts, rules)

    tokenise_segment = _field_tokeniser(rules) if rules.fields == 1 else functools.partial(tokenise, rules=rules)
    tokenised = list(map(tokenise_segment, segments.chunk(0).dictionary.to_pylist()))
    spellings = list(itertools.chain.from_iterable(tokenised))
    ids = {word: number for number, word in enumerate(dict.fromkeys(reserved + spellings))}
    sizes = np.fromiter(map(len, tokenised), np.int32)  # [distinct segments]
    flat_ids = np.fromiter(map(ids.__getitem__, spellings), np.int32)
    ids_of_segment = pa.LargeListArray.from_arrays(offsets_of(sizes), flat_ids)

    # This goes chunk by chunk, because Arrow's `take` needs scratch space of several times its result.
    tokens = np.concatenate([ids_of_segment.take(chunk.indices).values.to_numpy() for chunk in segments.chunks])
    tokens_per_segment = np.concatenate([sizes[chunk.indices.to_numpy()] for chunk in segments.chunks])
    first_segments = offsets_of(segments_per_text)[:-1]  # Even an empty text has one segment.
    offsets = offsets_of(np.add.reduceat(tokens_per_segment, first_segments, dtype=np.int32))

    # An empty text gets one real token, because there is no maximum over nothing and cuDNN refuses it.
    empty = np.diff(offsets) == 0
    if empty.any():
        tokens = np.insert(tokens, offsets[:-1][empty], UNKNOWN)
        offsets = offsets + offsets_of(empty)
    return Corpus(list(ids), tokens, offsets)


def _encode_each(texts: Sequence[str], rules: TextRules, reserved: list[str]) -> Corpus:
    tokenised = [tokenise(text, rules) or [RESERVED[UNKNOWN]] for text in texts]
    ids = {word: number for number, word in enumerate(reserved)}
    tokens = [ids.setdefault(word, len(ids)) for words in tokenised for word in words]
    lengths = np.array([len(words) for words in tokenised], np.int64)
    return Corpus(list(ids), np.array(tokens, np.int32), offsets_of(lengths))


def _segments(texts: Sequence[str] | pa.ChunkedArray, rules: TextRules) -> tuple[pa.ChunkedArray, np.ndarray]:
    """What stands between white space in all the texts, dictionary-encoded, and how many of those each text has."""
    column = texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts], pa.large_string())
    # "<br />" holds a space, so it must go before the split. Looking for it is cheaper than copying the texts.
    if rules.version >= 2 and pc.any(pc.match_substring_regex(column, LINE_BREAK)).as_py():
        column = pc.replace_substring_regex(column, LINE_BREAK, " ")
    if rules.fields > 1:
        column = pc.replace_substring(column, FIELD_SEPARATOR, f" {FIELD_SEPARATOR} ")
    split = pc.ascii_split_whitespace(column)
    return pc.dictionary_encode(pc.list_flatten(split)), pc.list_value_length(split).to_numpy()


@functools.cache
def _field_tokeniser(rules: TextRules) -> Callable[[str], list[str]]:
    """A function from one field to its tokens. It is called for every distinct segment, so it must be quick."""
    find_tokens = _token_pattern(rules.level, rules.version).findall
    keeps_words_whole = rules.level != "char"
    drops_markup = rules.version >= 2
    lowercase = rules.lowercase

    def tokenise_field(text: str) -> list[str]:
        if keeps_words_whole and text.isascii() and text.isalnum():  # This is most of any English text.
            return [text.lower() if lowercase else text]
        if drops_markup:
            text = without_markup(text)
        if lowercase:
            text = text.lower()
        return find_tokens(normal_form(text))

    return tokenise_field


@functools.cache
def _token_pattern(level: TokenLevel, version: int) -> re.Pattern[str]:
    if level == "spaces":
        # A text that spells a reserved word is split after its "<", so that it cannot pass for that word.
        return re.compile(r"<(?=(?i:pad|unk|sep)>)|\S+")

    # Python's \w leaves out combining marks, which would tear Hindi or Arabic words apart.
    marks = "".join(mark for mark in map(chr, MARKS_ARE_WITHIN) if unicodedata.category(mark)[0] == "M")
    symbol = rf"\S[{marks}{SKIN_TONES}]*"
    character = rf"[{FLAG_HALVES}]{{2}}|{symbol}(?:{JOINER}{symbol})*"  # Joined emoji count as one character.
    if level == "char":
        return re.compile(character)

    # English clitics are split as GloVe spells them: "don't" is "do" and "n't".
    clitic = r"(?i:n't|(?<=\w)'(?:s|m|d|re|ve|ll))\b"
    number = r"\d+(?:[.,]\d+)+"
    letter = rf"(?![nN]'[tT]\b)[^\W_{UNSPACED}]"
    word = rf"(?:{letter}[{marks}{NON_JOINER}]*)+"
    if version >= 2:
        # A joiner belongs to a word if the word goes on, or if it follows a mark, as at the end of a Malayalam word.
        joined = rf"{JOINER}+(?:[{marks}{NON_JOINER}]|{letter})+"
        word += rf"(?:{joined})*(?:{JOINER}(?<!\w{JOINER}))?"
    return re.compile(f"{clitic}|{number}|{word}|{character}")
