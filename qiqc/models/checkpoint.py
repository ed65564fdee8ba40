"""Read a pretrained encoder of the BERT family into qiqc's own arrays."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.records import Json
from qiqc.models.architecture import Architecture, EncoderSizes
from qiqc.models.checkpoint_files import locate as locate
from qiqc.models.checkpoint_files import quantised, read_config

# Our name for each layer of a block, then BERT's and DistilBERT's.
BLOCK_LAYERS = (
    ("query", "attention.self.query", "attention.q_lin"),
    ("key", "attention.self.key", "attention.k_lin"),
    ("value", "attention.self.value", "attention.v_lin"),
    ("attended", "attention.output.dense", "attention.out_lin"),
    ("attended_norm", "attention.output.LayerNorm", "sa_layer_norm"),
    ("up", "intermediate.dense", "ffn.lin1"),
    ("down", "output.dense", "ffn.lin2"),
    ("down_norm", "output.LayerNorm", "output_layer_norm"),
)
FLOAT_TYPES = ("F64", "F32", "F16", "BF16")  # as safetensors names them
DEFAULT_EPSILON = 1e-12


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


def load_checkpoint(name: str) -> Checkpoint:
    """Read the checkpoint `name`, which is a folder or a Hugging Face id."""
    from safetensors import SafetensorError

    config_path, tokenizer_path, weights_path = locate(name)
    config = read_config(config_path, name)
    try:
        stored = _read_weights(weights_path, name)
        return _convert(config, stored, tokenizer_path.read_text(encoding="utf-8"))
    except QiqcError:
        raise
    except (SafetensorError, KeyError, ValueError) as error:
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
    key = re.sub(r"^(bert|distilbert|roberta)\.", "", key)
    return key.replace(".gamma", ".weight").replace(".beta", ".bias")


def _convert(config: Json, stored: dict[str, np.ndarray], tokenizer: str) -> Checkpoint:
    is_distilbert = config["model_type"] == "distilbert"
    layers = config["n_layers" if is_distilbert else "num_hidden_layers"]
    arrays = {}
    for ours, theirs in _layer_names(layers, is_distilbert).items():
        weight_name = "scale" if ours.endswith("norm") else "kernel"
        arrays[f"encoder/{ours}/{weight_name}"] = stored[f"{theirs}.weight"].T  # PyTorch stores [outputs, inputs].
        arrays[f"encoder/{ours}/bias"] = stored[f"{theirs}.bias"]
    arrays["encoder/positions"] = _position_vectors(config, stored)
    arrays = {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items()}

    sizes = EncoderSizes(
        layers=layers,
        heads=config["n_heads" if is_distilbert else "num_attention_heads"],
        inner=len(arrays["encoder/block0/up/bias"]),
        positions=len(arrays["encoder/positions"]),
        epsilon=config.get("layer_norm_eps", DEFAULT_EPSILON),
    )
    vectors = stored["embeddings.word_embeddings.weight"].astype(np.float32)
    return Checkpoint(sizes, vectors, arrays, tokenizer)


def _layer_names(blocks: int, is_distilbert: bool) -> dict[str, str]:
    """The checkpoint's name for each of our layers."""
    names = {"norm": "embeddings.LayerNorm"}
    for block in range(blocks):
        for ours, bert, distilbert in BLOCK_LAYERS:
            theirs = f"transformer.layer.{block}.{distilbert}" if is_distilbert else f"encoder.layer.{block}.{bert}"
            names[f"block{block}/{ours}"] = theirs
    return names


def _position_vectors(config: Json, stored: dict[str, np.ndarray]) -> np.ndarray:
    positions = stored["embeddings.position_embeddings.weight"].astype(np.float32)  # [positions, dim]
    if "roberta" in config["model_type"]:  # It counts positions from after its padding id.
        positions = positions[config.get("pad_token_id", 1) + 1 :]
    if config["model_type"] == "distilbert":  # It has no segments.
        return positions
    # Every piece is in segment 0, so that segment's vector can be added once and for all.
    return positions + stored["embeddings.token_type_embeddings.weight"][0]
