"""ONNX's protocol buffer messages, without the rest of its package.

`import onnx` takes 0.4 s, nearly all of it to register number types with NumPy that no graph here uses. That would be
half of a cold prediction, so the one generated module that defines the messages is loaded by itself.
"""

import importlib.machinery
import importlib.util
from types import ModuleType
from typing import TYPE_CHECKING

MESSAGES = "onnx.onnx_ml_pb2"

__all__ = ["proto"]


def _messages_alone() -> ModuleType:
    package = importlib.util.find_spec("onnx")
    spec = package and importlib.machinery.PathFinder.find_spec(MESSAGES, package.submodule_search_locations)
    if spec is None or spec.loader is None:
        return importlib.import_module(MESSAGES)  # This finds it the slow way, or says what is missing.
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as proto
else:
    proto = _messages_alone()
