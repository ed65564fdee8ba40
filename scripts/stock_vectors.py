"""GloVe as most kernels load it. Apart from baselines.py, so that timing it does not import TensorFlow."""

import io
import zipfile

import numpy as np


def open_glove(path):
    if str(path).endswith(".zip"):
        return io.BufferedReader(zipfile.ZipFile(path).open("glove.840B.300d/glove.840B.300d.txt"), 1 << 20)
    return open(path, "rb")


def parse_every_line(path):
    with open_glove(path) as lines:
        rows = (line.decode().rstrip().split(" ") for line in lines)
        return {" ".join(row[:-300]): np.asarray(row[-300:], np.float32) for row in rows}


def matrix_for(words, vectors):
    def look_up(word):
        forms = (word, word.lower(), word.capitalize(), word.upper())
        return next((vectors[form] for form in forms if form in vectors), np.zeros(300, np.float32))

    return np.stack([look_up(word) for word in words])
