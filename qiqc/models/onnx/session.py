"""Run a graph on ONNX Runtime."""

import numpy as np
import onnxruntime

from qiqc.models.onnx.graph import Graph

ERRORS_ONLY = 3


class Session:
    """A `graph` that is ready to run, from any number of threads at once.

    It runs in its caller's thread and has none of its own. A fork copies only the thread that calls it, so a child
    process would wait for any others for ever.
    """

    def __init__(self, graph: Graph) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
        options.log_severity_level = ERRORS_ONLY

        # The weights go straight from their arrays. Inside the graph, they would be copied three times on the way.
        weights = graph.large_constants()
        self._weights = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values()))
        options.add_external_initializers(list(weights), self._weights)
        model = graph.as_bytes(whole=False)
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._input_names = [value.name for value in self._session.get_inputs()]
        self._output_names = [value.name for value in self._session.get_outputs()]

    def run(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(self._output_names, dict(zip(self._input_names, inputs, strict=True)))
