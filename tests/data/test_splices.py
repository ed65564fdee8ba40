import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qiqc.data.splices import splice
from qiqc.data.text import TextRules, encode


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(0, 99))
def test_a_splice_is_the_start_of_one_text_and_the_end_of_another(lengths, seed):
    texts = [[f"t{i}w{j}" for j in range(length)] for i, length in enumerate(lengths)]
    corpus = encode([" ".join(text) for text in texts], TextRules())
    made = splice(corpus, np.ones(len(texts)), 10, np.random.default_rng(seed))
    possible = {
        " ".join(a[: i + 1] + b[j:]) for a in texts for b in texts for i in range(len(a)) for j in range(len(b))
    }
    assert len(made) == 10 and set(made.texts()) <= possible


def test_splices_favour_the_texts_in_doubt():
    corpus = encode(["sure", "doubtful"], TextRules())
    made = splice(corpus, np.array([0.01, 0.5]), 500, np.random.default_rng(0))
    words = " ".join(made.texts()).split()
    assert 0 < words.count("sure") < words.count("doubtful") / 10
