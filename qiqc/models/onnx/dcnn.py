"""The DCNN in ONNX. `qiqc.models.nn.dcnn` has the steps that the comments refer to.

The texts of a batch have one length, and so one k. Throughout, x is [texts, positions, channels].
"""

import numpy as np

from qiqc.models.architecture import DcnnSizes
from qiqc.models.onnx.body import Batch, OnnxBody
from qiqc.models.onnx.graph import Graph, Value

POSITIONS = 1  # the axis
# [texts, channels]. ONNX takes sizes of one name to be equal throughout a graph, and layers differ, so these have none.
ONE_POSITION = (None, None)


class OnnxDcnn(OnnxBody):
    reads_padding = False
    slots = 512

    @property
    def sizes(self) -> DcnnSizes:
        assert isinstance(self.architecture.sizes, DcnnSizes)
        return self.architecture.sizes

    def project(self, graph: Graph, vectors: Value) -> list[Value]:
        """Each word's product with each tap (column) of each tower's first filters."""
        towers = range(len(self.sizes.towers))
        return [_tap_product(graph, vectors, tap) for tower in towers for tap in self._folded_filters(tower, 0)]

    def summarise(self, graph: Graph, tables: list[Value], batch: Batch) -> Value:
        s = graph.Shape(batch.tokens, start=1)
        unread_tables = iter(tables)
        features = []
        for tower, widths in enumerate(self.sizes.towers):
            depth = len(widths)
            products = [graph.Gather(next(unread_tables), batch.tokens) for _ in range(widths[0])]
            for layer in range(depth):
                rounded_up = graph.Div(graph.Add(graph.Mul(s, depth - layer - 1), depth - 1), depth)
                k = graph.Max(rounded_up, self.sizes.k_top)
                x = _overlap_add(graph, products)
                if layer == depth - 1 and self.sizes.k_top == 1:
                    x = graph.ReduceMax(x, [POSITIONS])
                else:
                    x = _k_max_pooling(graph, x, k)
                x = graph.Tanh(graph.Add(x, self.weight(f"dcnn/tower{tower}/layer{layer}/bias")))
                if layer < depth - 1:
                    products = [_tap_product(graph, x, tap) for tap in self._folded_filters(tower, layer + 1)]
            features.append(graph.Flatten(x))
        return graph.Concat(*features, axis=1)

    def _folded_filters(self, tower: int, layer: int) -> np.ndarray:
        """[taps, inputs, outputs] or, if each row has its own, [taps, rows, maps in, maps out]. This is step 2."""
        filters = self.weight(f"dcnn/tower{tower}/layer{layer}/kernel")
        if self.sizes.fold == "last" and layer < len(self.sizes.towers[tower]) - 1:
            return filters
        if self.sizes.convolution == "rowwise":
            taps, rows, maps_in, maps_out = filters.shape
            return filters.reshape(taps, rows // 2, 2 * maps_in, maps_out)
        return filters[..., 0::2] + filters[..., 1::2]


def _tap_product(graph: Graph, x: Value, tap: np.ndarray) -> Value:
    """Multiply the last axis of x by one tap of the filters."""
    if tap.ndim == 2:
        return graph.MatMul(x, tap)
    rows, maps_in, maps_out = tap.shape
    by_row = graph.Transpose(graph.Reshape(x, [-1, rows, maps_in]), perm=[1, 0, 2])
    products = graph.Transpose(graph.MatMul(by_row, tap), perm=[1, 0, 2])
    return graph.Reshape(products, graph.Concat(graph.Shape(x, end=-1), [rows * maps_out], axis=0))


def _overlap_add(graph: Graph, products: list[Value]) -> Value:
    """Step 1. The product of position i and tap j belongs to position i + j."""
    if len(products) == 1:
        return products[0]
    last = len(products) - 1
    return graph.Sum(*(graph.Pad(product, [0, j, 0, 0, last - j, 0]) for j, product in enumerate(products)))


def _k_max_pooling(graph: Graph, x: Value, k: Value) -> Value:
    """Step 3. A sentence with fewer than k positions first gains zeros.

    ONNX's TopK sorts one channel of one text at a time. Going along the positions, for all of them at once, is faster.
    """
    missing = graph.Max(graph.Sub(k, graph.Shape(x, start=POSITIONS, end=POSITIONS + 1)), 0)
    x = graph.Pad(x, graph.Concat([0, 0, 0, 0], missing, [0], axis=0))
    x = graph.Transpose(x, perm=[1, 0, 2])  # [positions, texts, channels], as in the two functions below
    places = _places_among(graph, x, _k_largest(graph, x, k))
    room = graph.ConstantOfShape(graph.Concat(graph.Add(k, 1), graph.Shape(x, start=1), axis=0))
    pooled = graph.Slice(graph.ScatterElements(room, places, x), [1], graph.Add(k, 1))
    return graph.Transpose(pooled, perm=[1, 0, 2])


def _k_largest(graph: Graph, x: Value, k: Value) -> Value:
    """The k largest values, from the largest down, by an insertion sort: [k, texts, channels]."""
    step = Graph(outer=graph)
    largest = step.input(np.float32, [None, *ONE_POSITION])
    value = step.input(np.float32, ONE_POSITION)
    # Each place is offered the new value or, if that goes further up, the one that it pushes down.
    pushed_down = step.Min(step.Slice(largest, [0], [-1]), value)
    step.output(step.Max(largest, step.Concat(step.Unsqueeze(value, [0]), pushed_down, axis=0)))
    lowest = graph.Expand(-np.inf, graph.Concat(k, graph.Shape(x, start=1), axis=0))
    return graph.scan(step, [lowest], [x])[0]


def _places_among(graph: Graph, x: Value, largest: Value) -> Value:
    """Number the values that are among the `largest` from 1, in their order, and give the others 0."""
    least = graph.Gather(largest, -1)
    ties = graph.ReduceSum(graph.cast(graph.Equal(largest, least), np.float32), [0], keepdims=0)

    step = Graph(outer=graph)
    count, ties_left, value = (step.input(np.float32, ONE_POSITION) for _ in range(3))
    kept_tie = step.Min(step.cast(step.Equal(value, least), np.float32), ties_left)  # The earliest ones are kept.
    kept = step.Add(step.cast(step.Greater(value, least), np.float32), kept_tie)
    count = step.Add(count, kept)
    step.output(count)
    step.output(step.Sub(ties_left, kept_tie))
    step.output(step.Mul(count, kept))
    *_, places = graph.scan(step, [graph.ConstantOfShape(graph.Shape(least)), ties], [x])
    return graph.cast(places, np.int32)
