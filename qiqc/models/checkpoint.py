"""Read a pretrained BERT-family checkpoint into qiqc's own arrays, and tokenise as it does."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.data.text import Corpus, offsets_of
from qiqc.models.architecture import Architecture, EncoderSizes

FILES = ("config.json", "tokenizer.json", "model.safetensors")
NEEDS_EXTRA = "Pretrained encoders need the `encoder` extra. In qiqc's checkout, run: pip install '.[encoder]'"
# Our name for each part of a block, then BERT's and DistilBERT's.
BLOCK_PARTS = (
    ("query", "attention.self.query", "attention.q_lin"),
    ("key", "attention.self.key", "attention.k_lin"),
    ("value", "attention.self.value", "attention.v_lin"),
    ("attended", "attention.output.dense", "attention.out_lin"),
    ("attended_norm", "attention.output.LayerNorm", "sa_layer_norm"),
    ("up", "intermediate.dense", "ffn.lin1"),
    ("down", "output.dense", "ffn.lin2"),
    ("down_norm", "output.LayerNorm", "output_layer_norm"),
)
FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")


@dataclass(frozen=True)
class Checkpoint:
    sizes: EncoderSizes
    vectors: np.ndarray  # [word pieces, dim]
    arrays: dict[str, np.ndarray]
    tokenizer: str  # the text of tokenizer.json

    def architecture(self, classes: int, max_len: int) -> Architecture:
        max_len = min(max_len, self.sizes.positions)
        return Architecture(
            model="encoder", sizes=self.sizes, dim=self.vectors.shape[1], classes=classes, max_len=max_len
        )


def locate(name: str) -> list[Path]:
    """The checkpoint's FILES. A Hugging Face id is downloaded once, and after that needs no network."""
    if Path(name).is_dir():
        paths = [Path(name) / file for file in FILES]
        if missing := [path.name for path in paths if not path.is_file()]:
            raise QiqcError(
                f"{name} has no {' or '.join(missing)}. Save it with save_pretrained(), "
                "as safetensors with a fast tokenizer."
            )
        return paths
    try:
        import huggingface_hub as hub
    except ImportError:
        raise QiqcError(NEEDS_EXTRA) from None

    def download(file: str) -> Path:
        try:
            kept = hub.try_to_load_from_cache(name, file)
            return Path(kept if isinstance(kept, str) else hub.hf_hub_download(name, file))
        except Exception as error:  # the client's errors, and its HTTP library's, share no base
            cause = str(error).strip().partition("\n")[0]
            raise QiqcError(
                f"{name} is not a folder, and its {file} could not be downloaded from Hugging Face ({cause}). "
                f"Check the id and the network, or name a folder that holds {', '.join(FILES)}."
            ) from None

    _read_config(download(FILES[0]), name)  # refuse a wrong architecture before fetching its weights
    return list(map(download, FILES))


def _read_config(path: Path, name: str) -> dict[str, Any]:
    try:
        config = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise QiqcError(f"{path} is not a JSON object. Download the checkpoint again.") from None
    for what, value, supported in (
        ("architecture", config.get("model_type"), FAMILIES),
        ("activation", config.get("hidden_act", config.get("activation", "gelu")), ("gelu",)),
        ("position embedding", config.get("position_embedding_type") or "absolute", ("absolute",)),
        ("attention", "causal" if config.get("is_decoder") else "bidirectional", ("bidirectional",)),
    ):
        if value not in supported:
            raise QiqcError(
                f"{name} has the unsupported {what} {value!r}. Choose a checkpoint with {', '.join(supported)}."
            )
    return config


def load_checkpoint(name: str) -> Checkpoint:
    config_path, tokenizer_path, weights_path = locate(name)
    config = _read_config(config_path, name)
    try:
        import ml_dtypes  # noqa: F401  teaches NumPy bfloat16, in which some checkpoints are saved
        from safetensors import SafetensorError
        from safetensors.numpy import load_file
    except ImportError:
        raise QiqcError(NEEDS_EXTRA) from None
    try:
        stored = {_usual_name(key): array for key, array in load_file(weights_path).items()}
        return _convert(config, stored, tokenizer_path.read_text(encoding="utf-8"))
    except (SafetensorError, KeyError, ValueError) as error:
        raise QiqcError(f"{name} is damaged or incomplete ({error!r}). Download it again.") from None


def _usual_name(key: str) -> str:
    """A checkpoint with a task head prefixes the encoder's names, and old ones say gamma and beta."""
    return re.sub(r"^(bert|distilbert|roberta)\.", "", key).replace(".gamma", ".weight").replace(".beta", ".bias")


def _convert(config: dict[str, Any], stored: dict[str, np.ndarray], tokenizer: str) -> Checkpoint:
    distilled = config["model_type"] == "distilbert"
    layers = config["n_layers" if distilled else "num_hidden_layers"]
    parts = {"norm": "embeddings.LayerNorm"}
    for i in range(layers):
        for ours, bert, distilbert in BLOCK_PARTS:
            parts[f"block{i}/{ours}"] = (
                f"transformer.layer.{i}.{distilbert}" if distilled else f"encoder.layer.{i}.{bert}"
            )
    arrays = {}
    for ours, theirs in parts.items():
        arrays[f"encoder/{ours}/{'scale' if ours.endswith('norm') else 'kernel'}"] = stored[f"{theirs}.weight"].T
        arrays[f"encoder/{ours}/bias"] = stored[f"{theirs}.bias"]
    # RoBERTa counts positions from after its padding id. Every text is segment 0, so that vector is added once.
    first = config.get("pad_token_id", 1) + 1 if "roberta" in config["model_type"] else 0
    positions = stored["embeddings.position_embeddings.weight"][first:].astype(np.float32)
    arrays["encoder/positions"] = (
        positions if distilled else positions + stored["embeddings.token_type_embeddings.weight"][0]
    )
    sizes = EncoderSizes(
        layers=layers,
        heads=config["n_heads" if distilled else "num_attention_heads"],
        inner=len(arrays["encoder/block0/up/bias"]),
        positions=len(positions),
        epsilon=config.get("layer_norm_eps", 1e-12),
    )
    arrays = {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items()}
    return Checkpoint(sizes, stored["embeddings.word_embeddings.weight"].astype(np.float32), arrays, tokenizer)


class PieceTokenizer:
    """The checkpoint's own tokenizer, with its special tokens, cutting at `max_len` pieces."""

    def __init__(self, definition: str, max_len: int) -> None:
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise QiqcError(NEEDS_EXTRA) from None
        truncation = {"direction": "Right", "max_length": max_len, "strategy": "LongestFirst", "stride": 0}
        try:
            loaded: Any = Tokenizer.from_str(
                json.dumps(json.loads(definition) | {"padding": None, "truncation": truncation})
            )
        except Exception as error:  # tokenizers raises nothing narrower
            raise QiqcError(f"The checkpoint's tokenizer.json is damaged ({error}). Download it again.") from None
        # tokenizers 1 adds this step. Kaggle's image and transformers still hold it below 1.
        self.tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded

    def whole_words(self) -> list[str]:
        """The pieces that are words by themselves, in the tokenizer's order."""
        pieces = (self.tokenizer.decode([i]).strip() for i in range(self.tokenizer.get_vocab_size()))
        return list(dict.fromkeys(filter(str.isalnum, pieces)))

    def encode(self, texts: Sequence[str]) -> Corpus:
        tokens = [np.zeros(0, np.int32)]
        lengths: list[int] = []
        for start in range(0, len(texts), 8192):
            ids = [encoding.ids or [0] for encoding in self.tokenizer.encode_batch(texts[start : start + 8192])]
            lengths += map(len, ids)
            tokens.append(np.concatenate(ids, dtype=np.int32))
        return Corpus([], np.concatenate(tokens), offsets_of(np.array(lengths)))
