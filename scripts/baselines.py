"""The recipes that qiqc is measured against, in stock Keras layers, float32 and Adam.

They share no code with qiqc. docs/performance.md describes each one.
"""

import math
import re
from collections import Counter

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

BATCH = 512


def legacy_tokens(texts, length):
    """Lower case, no punctuation, 50,000 words, padded at the front: the blog versions' input."""
    tokenizer = tf.keras.preprocessing.text.Tokenizer(num_words=50_000)
    tokenizer.fit_on_texts(texts)
    ids = keras.utils.pad_sequences(tokenizer.texts_to_sequences(texts), maxlen=length)
    return ids, ["", *list(tokenizer.word_index)[:49_999]]


def cased_tokens(texts, length=70):
    """Case and punctuation kept, no cap on the vocabulary, padded at the end: the winner's input."""
    split = [re.findall(r"\w+|[^\w\s]", text)[:length] or ["?"] for text in texts]
    words = ["", *Counter(word for text in split for word in text)]
    number = {word: i for i, word in enumerate(words)}
    ids = [[number[word] for word in text] for text in split]
    return keras.utils.pad_sequences(ids, maxlen=length, padding="post"), words


def frozen(matrix):
    return layers.Embedding(*matrix.shape, weights=[matrix], trainable=False)


def compiled(ids, summary, optimizer="adam"):
    model = keras.Model(ids, layers.Dense(1, "sigmoid")(summary))
    model.compile(optimizer, "binary_crossentropy")
    return model


def padded_rcnn(matrix):
    inputs = [keras.Input([100], dtype="int32") for _ in range(3)]
    word, before, after = map(frozen(matrix), inputs)
    left = layers.LSTM(100, return_sequences=True)(before)
    right = ops.flip(layers.LSTM(100, return_sequences=True, go_backwards=True)(after), axis=1)
    latent = layers.Conv1D(200, 1, activation="tanh")(layers.concatenate([left, word, right]))
    return compiled(inputs, layers.GlobalMaxPooling1D()(latent))


def with_shifts(ids):
    """The padded RCNN's three inputs."""
    return [ids, np.pad(ids, [(0, 0), (1, 0)])[:, :-1], np.pad(ids, [(0, 0), (0, 1)])[:, 1:]]


def padded_dcnn(matrix):
    ids = keras.Input([50], dtype="int32")
    words, towers = frozen(matrix)(ids), []
    for widths in (10, 7, 5), (6, 4, 3):
        x = words
        for width, k in zip(widths, (33, 16, 3), strict=True):
            x = layers.Conv1D(300, width, activation="tanh")(layers.ZeroPadding1D(width - 1)(x))
            if k == 3:
                x = x[:, :, 0::2] + x[:, :, 1::2]
            x = ops.transpose(ops.top_k(ops.transpose(x, [0, 2, 1]), k)[0], [0, 2, 1])
        towers.append(layers.Flatten()(x))
    return compiled(ids, layers.Dropout(0.32)(layers.concatenate(towers)))


def bucketed_rcnn(matrix):
    ids = keras.Input([None], dtype="int32")
    words = frozen(matrix)(ids)
    contexts = layers.Bidirectional(layers.LSTM(100, return_sequences=True))(words)
    latent = layers.Conv1D(200, 1, activation="tanh")(layers.concatenate([contexts, words]))
    return compiled(ids, layers.GlobalMaxPooling1D()(latent))


def dataset_of(batches):
    signature = (tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.float32))
    dataset = tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=signature)
    return dataset.apply(tf.data.experimental.assert_cardinality(len(batches))).prefetch(4)


def equal_length_batches(ids, labels, rng):
    lengths = np.maximum((ids > 0).sum(axis=1), 1)
    batches = []
    for length in np.unique(lengths):
        rows = rng.permutation(np.flatnonzero(lengths == length))
        parts = np.array_split(rows, math.ceil(len(rows) / BATCH))
        batches += [(ids[part, :length], labels[part]) for part in parts]
    return [batches[i] for i in rng.permutation(len(batches))]


def fit_winner(matrix, ids, labels, seed, epochs=5):
    """First place's network, without its text statistics and Paragram."""
    keras.utils.set_random_seed(seed)
    rng, batches = np.random.default_rng(seed), []
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(len(ids)), math.ceil(len(ids) / BATCH)):
            cut = int(np.percentile((ids[rows] > 0).sum(axis=1), 95))
            batches.append((ids[rows, :cut], labels[rows]))
    warm = len(batches) // 10
    rate = keras.optimizers.schedules.CosineDecay(0.0, len(batches) - warm, warmup_target=5e-3, warmup_steps=warm)
    inputs = keras.Input([None], dtype="int32")
    x = layers.SpatialDropout1D(0.2)(frozen(matrix)(inputs))
    x = layers.Conv1D(64, 1, activation="relu")(layers.Bidirectional(layers.LSTM(128, return_sequences=True))(x))
    summary = layers.Dense(128, "relu")(layers.GlobalMaxPooling1D()(x))
    model = compiled(inputs, summary, keras.optimizers.Adam(rate))
    model.fit(dataset_of(batches), verbose=0, shuffle=False)
    return model


def predict_winner(model, ids):
    """Sorted by length, and cut at each batch's longest."""
    lengths = (ids > 0).sum(axis=1)
    parts = np.array_split(np.argsort(lengths), math.ceil(len(ids) / BATCH))
    batches = [(ids[rows, : max(lengths[rows].max(), 26)], np.zeros(len(rows))) for rows in parts]
    scores = np.empty(len(ids))
    scores[np.concatenate(parts)] = model.predict(dataset_of(batches), verbose=0)[:, 0]
    return scores
