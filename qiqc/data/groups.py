"""Find the rows that must share a fold: the repeats of a text, and rows with one value in a group column."""

import html
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.data.text import FIELD_SEPARATOR

NO_GROUP = -1
# Repeated texts may join groups into one of at most this share of the rows, or twice the largest group.
MAX_JOINED_SHARE = 0.02

# Each ASCII letter or digit maps to its lower case, and every other byte to zero.
ASCII_LETTERS = bytes(ord(chr(byte).lower()) if bytes([byte]).isalnum() else 0 for byte in range(256))


def number_texts(texts: pa.ChunkedArray, fields: int = 1) -> np.ndarray:
    """Number the texts in order of first appearance. Those with the same letters and digits share a number.

    Args:
        texts: One text for each row.
        fields: How many columns were joined into each text. Their order is ignored, since a pair of questions
            gives the answer away when it is swapped. Rows that share only some of their fields are not repeats.
    """
    if fields > 1:
        texts = pc.list_flatten(pc.split_pattern(texts, FIELD_SEPARATOR))
    keys = pa.chunked_array([_letters_and_digits(chunk) for chunk in texts.chunks if len(chunk)], pa.string())
    numbers = _numbered(keys)
    if fields == 1:
        return numbers
    unordered = np.sort(numbers.reshape(-1, fields), axis=1)  # [rows, fields]
    combined = unordered[:, 0]
    for field in unordered.T[1:]:
        combined = _numbered(pa.chunked_array([combined.astype(np.int64) * len(numbers) + field]))
    return combined


def number_groups(cells: pa.ChunkedArray) -> np.ndarray:
    """Number the values of a group column. An empty cell is NO_GROUP."""
    cells = pc.utf8_trim_whitespace(cells)
    return np.where(pc.equal(cells, "").to_numpy(), NO_GROUP, _numbered(cells))


def join_groups(named: np.ndarray, text_numbers: np.ndarray, lengths: np.ndarray, split: slice) -> np.ndarray:
    """Combine the groups of a column with the repeats of texts, into one number for each row.

    Two groups that hold the same text become one. Short texts such as "the" would chain nearly all groups together,
    so the shortest stop joining groups until none is too large. `folds.trainable` keeps those texts from leaking.

    Args:
        named: What `number_groups` gave, for the rows of every table.
        text_numbers: What `number_texts` gave.
        lengths: Each text's length in tokens.
        split: The rows that are split into folds. Only they join groups; a row of another table follows them.
    """
    # A row outside any group is grouped with the repeats of its text.
    groups = np.where(named == NO_GROUP, named.max() + 1 + text_numbers, named)
    own_groups = groups[split]
    own_texts = text_numbers[split]
    own_lengths = lengths[split]
    limit = max(MAX_JOINED_SHARE * len(own_groups), 2 * int(np.bincount(own_groups).max()))

    shortest = 1
    while True:
        joining = own_lengths >= shortest
        components = _components(own_groups[joining], own_texts[joining], groups.max() + 1)
        if np.bincount(components[own_groups]).max() <= limit:
            break
        shortest *= 2

    joined = components[groups]
    group_of_text = np.full(text_numbers.max() + 1, NO_GROUP)
    group_of_text[own_texts] = joined[split]
    follows_its_text = ~np.isin(groups, own_groups) & (group_of_text[text_numbers] != NO_GROUP)
    joined = np.where(follows_its_text, group_of_text[text_numbers], joined)
    return _numbered(pa.chunked_array([joined]))


def _components(groups: np.ndarray, texts: np.ndarray, group_count: int) -> np.ndarray:
    """For each group, its connected component in the graph whose edges lead from a row's group to its text."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = group_count + texts.max(initial=0) + 1
    edges = coo_array((np.ones(len(groups), bool), (groups, group_count + texts)), shape=(nodes, nodes))
    _, components = connected_components(edges, directed=False)
    return components[:group_count]


def _numbered(values: pa.ChunkedArray) -> np.ndarray:
    """int32 [values]: equal values share a number, and the numbers are in order of first appearance."""
    return np.concatenate([chunk.indices.to_numpy() for chunk in pc.dictionary_encode(values).chunks])


def _letters_and_digits(texts: pa.Array) -> pa.Array:
    """What is left of each text without case, spaces and punctuation."""
    texts = texts.cast(pa.string())
    keys = _ascii_letters_and_digits(texts)
    may_hold_entity = pc.match_substring(texts, "&")
    needs_unicode = pc.or_(pc.invert(pc.string_is_ascii(texts)), may_hold_entity)
    is_special = pc.or_(needs_unicode, pc.equal(keys, ""))
    special = texts.filter(is_special).to_pylist()
    if not special:
        return keys

    folded = pa.array([unicodedata.normalize("NFKC", html.unescape(text)).casefold() for text in special])
    letters = pc.replace_substring_regex(folded, r"[^\pL\pN]+", "")
    # A text without letters keeps its symbols, so that different emoji stay different texts.
    has_no_letters = pc.equal(letters, "")
    symbols = pc.replace_substring_regex(folded.filter(has_no_letters), r"[\s\pZ\pC\pM]+", "")
    return pc.replace_with_mask(keys, is_special, pc.replace_with_mask(letters, has_no_letters, symbols))


def _ascii_letters_and_digits(texts: pa.Array) -> pa.Array:
    """The same for ASCII texts. Working on the array's bytes is several times faster than a regular expression."""
    _, offset_buffer, byte_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset :][: len(texts) + 1]
    lowered = byte_buffer[offsets[0] : offsets[-1]].to_pybytes().translate(ASCII_LETTERS)
    dropped = np.flatnonzero(np.frombuffer(lowered, np.uint8) == 0)
    offsets = offsets - offsets[0]
    kept_offsets = (offsets - np.searchsorted(dropped, offsets)).astype(np.int32)
    kept = lowered.translate(None, b"\0")
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(kept_offsets), pa.py_buffer(kept))
