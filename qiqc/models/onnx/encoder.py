"""The encoder of `qiqc.models.nn.encoder` in ONNX. Throughout, x is [texts * steps, dim]."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qiqc.models.architecture import EncoderSizes, Rotary
from qiqc.models.encoder_positions import FARTHEST, distance_buckets, rotary_frequencies
from qiqc.models.onnx.body import Batch, OnnxBody
from qiqc.models.onnx.graph import Graph, Value

MASKED = -1e9  # Added to an attention score, this makes its weight zero.
LEAST_LENGTH = 1e-6  # of a summary that is normalised, as in TensorFlow


class Context(NamedTuple):
    """What a block needs to know of a batch."""

    grid: Value  # the two numbers texts and steps
    mask: Value  # [texts, 1 or heads, 1 or steps, steps], added to the attention scores
    rotate: Callable[[Value], Value] = lambda y: y  # applied to the queries and the keys


class OnnxEncoder(OnnxBody):
    slots = 384

    @property
    def sizes(self) -> EncoderSizes:
        assert isinstance(self.architecture.sizes, EncoderSizes)
        return self.architecture.sizes

    @property
    def head_dim(self) -> int:
        return self.architecture.dim // self.sizes.heads

    def summarise(self, graph: Graph, tables: list[Value], batch: Batch) -> Value:
        grid = graph.Shape(batch.tokens)
        x = graph.Gather(tables[0], batch.tokens)
        if not self.sizes.rotary:
            x = graph.Add(x, graph.Slice(self.weight("encoder/positions"), [0], graph.Shape(batch.tokens, start=1)))
        x = self._norm(graph, graph.Flatten(x, axis=2), "encoder/norm")

        context = Context(grid, mask=graph.Unsqueeze(graph.Where(batch.real, 0.0, MASKED), [1, 2]))
        if self.sizes.relative_bias:
            context = self._with_relative_bias(graph, context)
        x = self._modern_blocks(graph, x, context) if self.sizes.rotary else self._bert_blocks(graph, x, context)

        states = graph.Reshape(x, graph.Concat(grid, [self.architecture.dim], axis=0))
        summaries = self._pool(graph, states, batch)
        if self.sizes.normalise:
            return graph.Div(summaries, graph.Max(graph.ReduceL2(summaries, [1]), LEAST_LENGTH))
        return summaries

    def _bert_blocks(self, graph: Graph, x: Value, context: Context) -> Value:
        for number in range(self.sizes.layers):
            block = f"encoder/block{number}"
            x = self._norm(graph, graph.Add(x, self._attention(graph, x, context, block)), f"{block}/attended_norm")
            up = graph.Gelu(self._linear(graph, x, f"{block}/up"))
            x = self._norm(graph, graph.Add(x, self._linear(graph, up, f"{block}/down")), f"{block}/down_norm")
        return x

    def _modern_blocks(self, graph: Graph, x: Value, context: Context) -> Value:
        contexts = {rotary: self._with_rotary(graph, context, rotary) for rotary in dict.fromkeys(self.sizes.rotary)}
        for number, rotary in enumerate(self.sizes.rotary):
            block = f"encoder/block{number}"
            normalised = self._norm(graph, x, f"{block}/attention_norm") if number > 0 else x
            x = graph.Add(x, self._attention(graph, normalised, contexts[rotary], block))
            normalised = self._norm(graph, x, f"{block}/up_norm")
            up = graph.Gelu(self._linear(graph, normalised, f"{block}/up"))
            gated = graph.Mul(up, self._linear(graph, normalised, f"{block}/gate"))
            x = graph.Add(x, self._linear(graph, gated, f"{block}/down"))
        return self._norm(graph, x, f"encoder/block{self.sizes.layers - 1}/final_norm")

    def _attention(self, graph: Graph, x: Value, context: Context, block: str) -> Value:
        by_head = graph.Concat(context.grid, [self.sizes.heads, self.head_dim], axis=0)

        def heads(name: str) -> Value:
            """[texts, heads, steps, head_dim]"""
            projected = self._linear(graph, x, f"{block}/{name}")
            return graph.Transpose(graph.Reshape(projected, by_head), perm=[0, 2, 1, 3])

        query = context.rotate(heads("query"))
        key = context.rotate(heads("key"))
        scores = graph.MatMul(query, graph.Transpose(key, perm=[0, 1, 3, 2]))
        attention = graph.Softmax(graph.Add(graph.Mul(scores, self.head_dim**-0.5), context.mask))
        attended = graph.Transpose(graph.MatMul(attention, heads("value")), perm=[0, 2, 1, 3])
        return self._linear(graph, graph.Reshape(attended, [-1, self.architecture.dim]), f"{block}/attended")

    def _with_relative_bias(self, graph: Graph, context: Context) -> Context:
        by_offset = self.weight("encoder/relative_bias")[distance_buckets()].T  # [heads, offsets]
        offsets = graph.Clip(_key_offsets(graph, context), -FARTHEST, FARTHEST)
        bias = graph.Gather(by_offset, graph.Add(offsets, FARTHEST), axis=1)  # [heads, steps, steps]
        return context._replace(mask=graph.Add(context.mask, bias))

    def _with_rotary(self, graph: Graph, context: Context, rotary: Rotary) -> Context:
        position = graph.Unsqueeze(graph.cast(_steps(graph, context), np.float32), [1])
        angles = graph.Mul(position, rotary_frequencies(rotary.base, self.head_dim))  # [steps, head_dim]
        cosines = graph.Cos(angles)
        sines = graph.Sin(angles)

        def rotate(y: Value) -> Value:
            first_half, second_half = graph.several(2, "Split", y, axis=-1, num_outputs=2)
            turned = graph.Concat(graph.Neg(second_half), first_half, axis=-1)
            return graph.Add(graph.Mul(y, cosines), graph.Mul(turned, sines))

        mask = context.mask
        if rotary.reach is not None:
            near = graph.LessOrEqual(graph.Abs(_key_offsets(graph, context)), rotary.reach)
            mask = graph.Add(mask, graph.Where(near, 0.0, MASKED))
        return Context(context.grid, mask, rotate)

    def _pool(self, graph: Graph, states: Value, batch: Batch) -> Value:
        """`states` is [texts, steps, dim]."""
        if self.sizes.pooling == "cls":
            return graph.Gather(states, 0, axis=1)
        if self.sizes.pooling == "max":
            return graph.ReduceMax(graph.Where(graph.Unsqueeze(batch.real, [2]), states, MASKED), [1], keepdims=0)
        real = graph.Unsqueeze(graph.cast(batch.real, np.float32), [1])  # [texts, 1, steps]
        return graph.Flatten(graph.MatMul(graph.Div(real, graph.ReduceSum(real, [2])), states))

    def _linear(self, graph: Graph, x: Value, name: str) -> Value:
        return graph.Gemm(x, self.weight(f"{name}/kernel"), *self._bias(name))

    def _norm(self, graph: Graph, x: Value, name: str) -> Value:
        return graph.LayerNormalization(x, self.weight(f"{name}/scale"), *self._bias(name), epsilon=self.sizes.epsilon)

    def _bias(self, name: str) -> list[np.ndarray]:
        """A layer's optional last input. ModernBERT's layers have no bias."""
        return [] if self.sizes.rotary else [self.weight(f"{name}/bias")]


def _steps(graph: Graph, context: Context) -> Value:
    return graph.Range(0, graph.Gather(context.grid, 1), 1)


def _key_offsets(graph: Graph, context: Context) -> Value:
    """Each key's place less each query's, [steps, steps]."""
    step = _steps(graph, context)
    return graph.Sub(step, graph.Unsqueeze(step, [1]))
