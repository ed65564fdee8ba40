"""Short-text classification: `qiqc.load(folder)` for an exported model, `qiqc.TextClassifier` to train one."""

from typing import TYPE_CHECKING, Any

from qiqc.core.errors import QiqcError

if TYPE_CHECKING:
    from qiqc.cli.app import main
    from qiqc.estimator import TextClassifier
    from qiqc.inference.folder import load

__version__ = "0.1.0"
__all__ = ["QiqcError", "TextClassifier", "load", "main"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `qiqc --help` does not wait for NumPy."""
    import importlib

    homes = {"load": "inference.folder", "TextClassifier": "estimator", "main": "cli.app"}
    if name not in homes:
        raise AttributeError(f"module 'qiqc' has no attribute {name!r}")
    return getattr(importlib.import_module(f"qiqc.{homes[name]}"), name)
