"""Which words an export carries.

A list of a table's words in their order would give its rare passages away, and so would a name or a number that one
text alone holds. So the list is sorted, and a word is in it only if several texts hold it, one of them labelled, or if
the vector file has it anyway.
"""

import numpy as np

from qiqc.core.settings import VectorSettings
from qiqc.data.corpus import RESERVED, SEPARATOR_WORD
from qiqc.data.text import TextRules, tokenise
from qiqc.data.vectors.lookup import MISSING, Lookup
from qiqc.data.vectors.matrix import combine
from qiqc.data.vectors.sources import Source
from qiqc.inference.vocabulary import Vocabulary
from qiqc.models.derived import listed_words, read_source
from qiqc.stages.artifacts.prepared import Dataset

COMMON_WORDS = 200_000  # from the top of the vector file, which lists the commonest first
SPECIAL_WORDS = {*RESERVED, SEPARATOR_WORD}


def exported_words(
    dataset: Dataset, trained: Vocabulary, sources: list[Source], settings: VectorSettings
) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary to export, and the rows of `trained.vectors` that its own vectors start with."""
    is_common = _held_by_several_texts(dataset, np.arange(len(trained.words)))
    row_of = dict(zip(trained.words, trained.rows.tolist(), strict=True))
    kept = {word for word, common in zip(trained.words, is_common, strict=True) if common or word in SPECIAL_WORDS}
    added: list[str] = []
    added_vectors = trained.vectors[:0]
    if sources:
        in_files, added, added_vectors = _from_sources(trained.words, kept, sources, settings, dataset.rules)
        kept |= in_files
    else:
        # Spellings that differ in case share a row, which can be common although none of them is.
        bare_rows = _held_by_several_texts(dataset, trained.rows)
        bare_rows[[row_of[word] for word in kept]] = False
        lowered = {word.lower(): row for word, row in row_of.items() if bare_rows[row]}
        row_of |= lowered
        kept |= lowered.keys()

    # The rows are renumbered too, since they were in the order in which the words first appeared.
    in_order = [*RESERVED, *sorted(kept.difference(RESERVED))]
    kept_rows = list(dict.fromkeys(row_of[word] for word in in_order))
    new_row = {row: number for number, row in enumerate(kept_rows)}
    rows = {word: new_row[row_of[word]] for word in in_order}
    rows |= {word: len(kept_rows) + number for number, word in enumerate(added)}
    words = sorted(rows)
    vocabulary = Vocabulary(
        words=words,
        rows=np.array([rows[word] for word in words], np.int32),
        vectors=np.concatenate([trained.vectors[kept_rows], added_vectors]),
        flagged=trained.flagged,
        borrows=trained.borrows,
    )
    return vocabulary, np.array(kept_rows)


def _held_by_several_texts(dataset: Dataset, number_of_word: np.ndarray) -> np.ndarray:
    """For each of the numbers that the words are given, whether several texts hold it, one of them labelled."""
    corpus = dataset.corpus
    numbers = number_of_word.astype(np.int32)[corpus.tokens]  # [all tokens]
    texts = np.repeat(dataset.text_numbers.astype(np.int32), corpus.lengths)  # repeats of a text count once
    count = int(number_of_word.max()) + 1
    some_text = np.zeros(count, np.int32)
    some_text[numbers] = texts
    in_another_text = np.bincount(numbers[texts != some_text[numbers]], minlength=count) > 0
    in_a_labelled_text = np.bincount(numbers[np.repeat(dataset.labelled, corpus.lengths)], minlength=count) > 0
    return in_another_text & in_a_labelled_text


def _from_sources(
    table_words: list[str], kept: set[str], sources: list[Source], settings: VectorSettings, rules: TextRules
) -> tuple[set[str], list[str], np.ndarray]:
    """The tables' words that the sources list themselves. Then other words to add, and their vectors."""
    known = set(table_words)
    listed = dict.fromkeys(word for source in sources for word in listed_words(source, COMMON_WORDS, rules))
    added = [word for word in listed if word not in known and tokenise(word, rules) == [word]][:COMMON_WORDS]
    rare = [word for word in table_words if word not in kept]
    # `combine` refuses a source with none of the words, so some of the tables' own go along.
    own_sample = table_words[len(RESERVED) :][:1000]

    read = []
    for source in sources:
        # An encoder derives a vector for any word at all, so only a file can vouch for a rare one.
        vouches = source.checkpoint is None
        vectors = read_source(source, [*added, *own_sample, *(rare if vouches else [])], rules)
        read.append(vectors)
        if vouches:
            # A rare word that borrowed the vector of another spelling is replaced by that spelling.
            spelling_of = {row: word for word, row in vectors.words.items()}
            found = Lookup(vectors.words).find_all(rare)
            spellings = {spelling_of[row] for row in found[found != MISSING].tolist()}
            listed |= dict.fromkeys(spellings)
            added += sorted(spellings - known - set(added))

    matrix = combine([*RESERVED, *added, *own_sample], read, sources, settings).matrix
    added_vectors = matrix[len(RESERVED) : len(RESERVED) + len(added)]
    # The texts taught nothing about these words, so their dimensions trained on the texts are zero.
    return known.intersection(listed), added, np.pad(added_vectors, [(0, 0), (settings.own_dim, 0)])
