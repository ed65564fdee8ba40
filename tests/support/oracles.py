"""The networks as their papers state them: one text at a time, in slow and obvious NumPy."""

import math
from fractions import Fraction

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def states(vectors, cell, kernel, recurrent, bias):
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
    values = [*values, *[0.0] * (k - len(values))]
    return [values[i] for i in sorted(sorted(range(len(values)), key=lambda i: -values[i])[:k])]


def dcnn(vectors, weights, sizes):
    features = []
    for tower, widths in enumerate(sizes.towers):
        x = vectors.T[:, None, :]  # [rows, maps, positions]
        for layer in range(len(widths)):
            kernel, bias = (weights[f"dcnn/tower{tower}/layer{layer}/{name}"] for name in ("kernel", "bias"))
            rows, maps, outputs = range(len(x)), range(x.shape[1]), range(kernel.shape[-1])
            if sizes.convolution == "rowwise":
                x = np.array(
                    [[sum(np.convolve(x[r, i], kernel[:, r, i, o]) for i in maps) for o in outputs] for r in rows]
                )
            else:
                x = np.array([[sum(np.convolve(x[r, 0], kernel[:, r, o]) for r in rows)] for o in outputs])
            if sizes.fold == "all" or layer == len(widths) - 1:
                x = x[0::2] + x[1::2]
            k = max(sizes.k_top, math.ceil(Fraction(len(widths) - layer - 1, len(widths)) * len(vectors)))
            x = np.tanh(np.apply_along_axis(k_max, 2, x, k) + bias.reshape(*x.shape[:2], 1))
        features.append(x.transpose(2, 0, 1).ravel())
    return np.concatenate(features)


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
