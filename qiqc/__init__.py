"""Models of short texts: `load` opens an exported one, and `TextClassifier` and `TextRegressor` train one."""

import importlib
from typing import TYPE_CHECKING, Any

from qiqc.core.errors import QiqcError
from qiqc.core.version import VERSION

if TYPE_CHECKING:
    from qiqc.cli.main import main
    from qiqc.estimator import TextClassifier, TextRegressor
    from qiqc.inference.folder import load

__version__ = VERSION
__all__ = ["QiqcError", "TextClassifier", "TextRegressor", "load", "main"]

_MODULES = {
    "load": "qiqc.inference.folder",
    "main": "qiqc.cli.main",
    "TextClassifier": "qiqc.estimator",
    "TextRegressor": "qiqc.estimator",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `qiqc --help` does not wait for NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module 'qiqc' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
