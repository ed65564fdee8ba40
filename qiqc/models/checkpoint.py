"""Read a pretrained encoder of the BERT family into qiqc's own arrays."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.models.architecture import Architecture, EncoderSizes
from qiqc.models.checkpoint_declarations import read_declarations, with_prompt
from qiqc.models.checkpoint_families import translate
from qiqc.models.checkpoint_files import locate as locate
from qiqc.models.checkpoint_files import quantised, read_config

FLOAT_TYPES = ("F64", "F32", "F16", "BF16")  # as safetensors names them


@dataclass(frozen=True)
class Checkpoint:
    sizes: EncoderSizes
    vectors: np.ndarray  # [word pieces, dim]
    arrays: dict[str, np.ndarray]  # the other weights, under the names that qiqc's encoder gives them
    tokenizer: str  # the text of tokenizer.json

    def architecture(self, outputs: int, max_len: int) -> Architecture:
        """The encoder with `outputs` logits. It reads `max_len` pieces of a text, or as many as it has positions."""
        max_len = min(max_len, self.sizes.positions)
        return Architecture(sizes=self.sizes, dim=self.vectors.shape[1], outputs=outputs, max_len=max_len)


def load_checkpoint(name: str, offline: bool = False) -> Checkpoint:
    """Read a checkpoint, with the pooling, normalisation and prompt that it declares.

    Args:
        name: A folder or a Hugging Face id.
        offline: Whether to download nothing.
    """
    folder = locate(name, offline)[0].parent
    with _reporting_damage(name):
        declared = read_declarations(folder, name)
        transformer = load_transformer(name, offline=True)
        sizes = transformer.sizes.replace(pooling=declared.pooling, normalise=declared.normalise)
        return replace(transformer, sizes=sizes, tokenizer=with_prompt(transformer.tokenizer, declared.prompt))


def load_transformer(name: str, offline: bool = False) -> Checkpoint:
    """As `load_checkpoint`, but always with no prompt, and with the mean of a text's states for its summary."""
    config_path, tokenizer_path, weights_path = locate(name, offline)
    config = read_config(config_path, name)
    with _reporting_damage(name):
        sizes, vectors, arrays = translate(config, _read_weights(weights_path, name))
        arrays = {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items()}
        return Checkpoint(sizes, np.asarray(vectors, np.float32), arrays, tokenizer_path.read_text(encoding="utf-8"))


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except QiqcError:
        raise
    except (SafetensorError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise QiqcError(f"{name} is damaged or incomplete ({error!r}). Download it again.") from None


def _read_weights(path: Path, name: str) -> dict[str, np.ndarray]:
    import ml_dtypes  # noqa: F401  Importing it teaches NumPy bfloat16, in which some checkpoints are saved.
    from safetensors import safe_open

    stored = {}
    with safe_open(path, framework="numpy") as file:
        for key in file.keys():  # noqa: SIM118  The file is not a dict.
            usual_key = _usual_name(key)
            if not usual_key.endswith((".weight", ".bias")):  # Others, such as position_ids, are rightly integers.
                continue
            stored_type = file.get_slice(key).get_dtype()
            if stored_type not in FLOAT_TYPES:
                raise quantised(name, f"{key} is stored as {re.sub('^I', 'int', stored_type)}")
            stored[usual_key] = file.get_tensor(key)
    return stored


def _usual_name(key: str) -> str:
    """A checkpoint with a task's head puts a prefix on the encoder's names, and old ones say gamma and beta."""
    key = re.sub(r"^(bert|distilbert|roberta|mpnet|model)\.", "", key)
    return key.replace(".gamma", ".weight").replace(".beta", ".bias")
