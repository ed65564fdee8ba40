"""The networks as their papers state them: one text at a time, in slow and obvious NumPy."""

import math
from fractions import Fraction

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def states(vectors, cell, kernel, recurrent, bias):
    """The recurrence's state before the first word, and after each word."""
    h = c = np.zeros(len(recurrent))
    contexts = [h]
    for x in vectors:
        if cell == "lstm":
            i, f, g, o = np.split(x @ kernel + h @ recurrent + bias, 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            h = sigmoid(o) * np.tanh(c)
        elif cell == "gru":
            (xz, xr, xh), (hz, hr, hh) = np.split(x @ kernel + bias[0], 3), np.split(h @ recurrent + bias[1], 3)
            z = sigmoid(xz + hz)
            h = z * h + (1 - z) * np.tanh(xh + sigmoid(xr + hr) * hh)
        else:
            h = np.tanh(x @ kernel + h @ recurrent + bias)
        contexts.append(h)
    return np.array(contexts)


def rcnn_latent(vectors, weights, sizes):
    def side(name, words):
        ours = {key.rpartition("/")[2]: value for key, value in weights.items() if key.startswith(f"rcnn/{name}/")}
        every = states(words, sizes.cell, ours["kernel"], ours["recurrent_kernel"], ours["bias"])
        return every[1:] if sizes.own_word else every[:-1]

    left, right = side("left", vectors), side("right", vectors[::-1])[::-1]
    for_left, for_right = np.split(weights["rcnn/mix"], 2)
    w = np.vstack([for_left, weights["rcnn/word/kernel"], for_right])
    return np.tanh(np.hstack([left, vectors, right]) @ w + weights["rcnn/word/bias"])


def rcnn(vectors, weights, sizes):
    return rcnn_latent(vectors, weights, sizes).max(axis=0)


def k_max(values, k):
    """The k largest values in their original order, after adding zeros if there are fewer."""
    values = [*values, *[0.0] * (k - len(values))]
    largest_first = sorted(range(len(values)), key=lambda i: -values[i])
    return [values[i] for i in sorted(largest_first[:k])]


def rowwise_convolution(x, kernel):
    """x is [rows, maps, positions]. Each row has its own filters, and each output map sums over the input maps."""
    _, rows, maps_in, maps_out = kernel.shape

    def output_map(row, j):
        return sum(np.convolve(x[row, i], kernel[:, row, i, j]) for i in range(maps_in))

    return np.array([[output_map(row, j) for j in range(maps_out)] for row in range(rows)])


def full_convolution(x, kernel):
    """x is [rows, 1, positions]. Each filter reads every row, and gives one row of the output."""
    _, rows, filters = kernel.shape
    return np.array([[sum(np.convolve(x[row, 0], kernel[:, row, j]) for row in range(rows))] for j in range(filters)])


def dcnn(vectors, weights, sizes):
    convolution = rowwise_convolution if sizes.convolution == "rowwise" else full_convolution
    features = []
    for tower, widths in enumerate(sizes.towers):
        depth = len(widths)
        x = vectors.T[:, None, :]  # [rows, maps, positions]
        for layer in range(1, depth + 1):
            name = f"dcnn/tower{tower}/layer{layer - 1}"
            x = convolution(x, weights[f"{name}/kernel"])
            if sizes.fold == "all" or layer == depth:
                x = x[0::2] + x[1::2]
            k = max(sizes.k_top, math.ceil(Fraction(depth - layer, depth) * len(vectors)))
            x = np.apply_along_axis(k_max, 2, x, k)
            x = np.tanh(x + weights[f"{name}/bias"].reshape(*x.shape[:2], 1))
        features.append(x.transpose(2, 0, 1).ravel())
    return np.concatenate(features)


def softmax_loss(targets, logits):
    return -(targets * np.log(np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True))).sum(axis=1)


def sigmoid_loss(targets, logits):
    return -(targets * np.log(sigmoid(logits)) + (1 - targets) * np.log(1 - sigmoid(logits))).sum(axis=1)


def squared_loss(targets, logits):
    return ((logits - targets) ** 2).sum(axis=1)


LOSSES = {"softmax": softmax_loss, "sigmoid": sigmoid_loss, "squared": squared_loss}


def bert(ids, stored, layers, heads):
    """From the tensors' names in a Hugging Face checkpoint."""

    def dense(x, name):
        return x @ stored[f"{name}.weight"].T + stored[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-12)
        return x * stored[f"{name}.weight"] + stored[f"{name}.bias"]

    word, place, segment = (
        stored[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
    )
    x = norm(word[ids].astype(float) + place[: len(ids)] + segment[0], "embeddings.LayerNorm")
    for i in range(layers):
        at = f"encoder.layer.{i}"
        parts = (np.split(dense(x, f"{at}.attention.self.{name}"), heads, axis=1) for name in ("query", "key", "value"))
        mixed = []
        for q, k, v in zip(*parts, strict=True):
            attention = np.exp(q @ k.T / math.sqrt(q.shape[1]))
            mixed.append(attention / attention.sum(axis=1, keepdims=True) @ v)
        x = norm(x + dense(np.hstack(mixed), f"{at}.attention.output.dense"), f"{at}.attention.output.LayerNorm")
        up = dense(x, f"{at}.intermediate.dense")
        x = norm(
            x + dense(up * (1 + np.vectorize(math.erf)(up / math.sqrt(2))) / 2, f"{at}.output.dense"),
            f"{at}.output.LayerNorm",
        )
    return x.mean(axis=0)
