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


# The encoders give a text's last states, from the tensors' names in a Hugging Face checkpoint.


def linear(x, stored, name):
    return x @ stored[f"{name}.weight"].T + stored.get(f"{name}.bias", 0)


def layer_norm(x, stored, name, epsilon=1e-12):
    x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + epsilon)
    return x * stored[f"{name}.weight"] + stored.get(f"{name}.bias", 0)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def attend(queries, keys, values, heads, bias=lambda head, i, j: 0, rotate=lambda y: y):
    """`bias` is added to the score of query i for key j."""
    mixed = []
    for head, (q, k, v) in enumerate(zip(*(np.split(y, heads, axis=1) for y in (queries, keys, values)), strict=True)):
        biases = [[bias(head, i, j) for j in range(len(k))] for i in range(len(q))]
        attention = np.exp(rotate(q) @ rotate(k).T / math.sqrt(q.shape[1]) + biases)
        mixed.append(attention / attention.sum(axis=1, keepdims=True) @ v)
    return np.hstack(mixed)


def post_norm_blocks(x, stored, layers, heads, attention_names, **options):
    x = layer_norm(x, stored, "embeddings.LayerNorm")
    for i in range(layers):
        at = f"encoder.layer.{i}"
        *inputs, output, norm = (f"{at}.attention.{name}" for name in attention_names)
        mixed = attend(*(linear(x, stored, name) for name in inputs), heads, **options)
        x = layer_norm(x + linear(mixed, stored, output), stored, norm)
        up = gelu(linear(x, stored, f"{at}.intermediate.dense"))
        x = layer_norm(x + linear(up, stored, f"{at}.output.dense"), stored, f"{at}.output.LayerNorm")
    return x


def bert(ids, stored, layers, heads):
    word, place, segment = (
        stored[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
    )
    names = "self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"
    return post_norm_blocks(word[ids].astype(float) + place[: len(ids)] + segment[0], stored, layers, heads, names)


def mpnet_bucket(query, key):
    """T5's buckets: one for each distance under 8, then 8 that divide 8 to 128 on a log scale."""
    distance = abs(query - key)
    bucket = distance if distance < 8 else min(15, 8 + int(8 * math.log2(distance / 8) / math.log2(128 / 8)))
    return bucket + 16 * (key > query)


def mpnet(ids, stored, layers, heads):
    def bias(head, i, j):
        return stored["encoder.relative_attention_bias.weight"][mpnet_bucket(i, j), head]

    word, place = (stored[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position"))
    names = "attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"
    return post_norm_blocks(word[ids].astype(float) + place[2 : 2 + len(ids)], stored, layers, heads, names, bias=bias)


def modernbert(ids, stored, layers, heads, global_every, window, global_theta, local_theta):
    def norm(x, name):
        return layer_norm(x, stored, name, 1e-5)

    def attention(x, layer):
        is_global = layer % global_every == 0

        def bias(head, i, j):
            return 0 if is_global or abs(i - j) <= window // 2 else -math.inf

        def rotate(y):
            """The halves of a row are the parts of complex numbers, which turn in proportion to its position."""
            real, imaginary = np.split(y, 2, axis=1)
            speeds = (global_theta if is_global else local_theta) ** -(np.arange(real.shape[1]) / real.shape[1])
            turned = (real + 1j * imaginary) * np.exp(1j * np.outer(np.arange(len(y)), speeds))
            return np.hstack([turned.real, turned.imag])

        return attend(*np.split(linear(x, stored, f"layers.{layer}.attn.Wqkv"), 3, axis=1), heads, bias, rotate)

    x = norm(stored["embeddings.tok_embeddings.weight"][ids].astype(float), "embeddings.norm")
    for i in range(layers):
        at = f"layers.{i}"
        x = x + linear(attention(norm(x, f"{at}.attn_norm") if i else x, i), stored, f"{at}.attn.Wo")
        up, gate = np.split(linear(norm(x, f"{at}.mlp_norm"), stored, f"{at}.mlp.Wi"), 2, axis=1)
        x = x + linear(gelu(up) * gate, stored, f"{at}.mlp.Wo")
    return norm(x, "final_norm")
