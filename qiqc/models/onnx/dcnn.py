"""The DCNN in ONNX. `qiqc.models.nn.dcnn` has the steps that the comments refer to.

The texts of a batch have one length, and so one k. Throughout, x is [texts, positions, channels].
"""

import numpy as np

from qiqc.models.architecture import DcnnSizes
from qiqc.models.onnx.body import Batch, OnnxBody
from qiqc.models.onnx.graph import Graph, Value

POSITIONS = 1  # the axis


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
    """Step 3. A sentence with fewer than k positions first gains zeros."""
    missing = graph.Max(graph.Sub(k, graph.Shape(x, start=POSITIONS, end=POSITIONS + 1)), 0)
    x = graph.Pad(x, graph.Concat([0, 0, 0, 0], missing, [0], axis=0))
    _, places = graph.several(2, "TopK", x, k, axis=POSITIONS, sorted=0)
    in_order, _ = graph.several(2, "TopK", places, k, axis=POSITIONS, largest=0)
    return graph.GatherElements(x, in_order, axis=POSITIONS)
