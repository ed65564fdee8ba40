"""Translate each family's config and weights into qiqc's sizes and names."""

from typing import NamedTuple

import numpy as np

from qiqc.core.records import Json
from qiqc.models.architecture import EncoderSizes, Rotary

type Arrays = dict[str, np.ndarray]

# Our name for each layer of a block, then BERT's, DistilBERT's and MPNet's.
BLOCK_LAYERS = (
    ("query", "attention.self.query", "attention.q_lin", "attention.attn.q"),
    ("key", "attention.self.key", "attention.k_lin", "attention.attn.k"),
    ("value", "attention.self.value", "attention.v_lin", "attention.attn.v"),
    ("attended", "attention.output.dense", "attention.out_lin", "attention.attn.o"),
    ("attended_norm", "attention.output.LayerNorm", "sa_layer_norm", "attention.LayerNorm"),
    ("up", "intermediate.dense", "ffn.lin1", "intermediate.dense"),
    ("down", "output.dense", "ffn.lin2", "output.dense"),
    ("down_norm", "output.LayerNorm", "output_layer_norm", "output.LayerNorm"),
)
MPNET_FIRST_POSITION = 2  # It counts from after its padding id, which is always 1.

# What the transformers library takes for a key that config.json leaves out.
BERT_DEFAULTS: Json = {"layer_norm_eps": 1e-12, "hidden_dropout_prob": 0.1, "dropout": 0.1, "pad_token_id": 1}
MODERNBERT_DEFAULTS: Json = {
    "norm_eps": 1e-5,
    "mlp_dropout": 0.0,
    "max_position_embeddings": 8192,
    "global_attn_every_n_layers": 3,
    "local_attention": 128,
    "global_rope_theta": 160_000.0,
    "local_rope_theta": 10_000.0,
}


class Translated(NamedTuple):
    sizes: EncoderSizes
    vectors: np.ndarray  # [word pieces, dim]
    arrays: Arrays


def translate(config: Json, stored: Arrays) -> Translated:
    """`stored` has the checkpoint's weights, without the prefix that a task's head puts on their names."""
    if config["model_type"] == "modernbert":
        return _modernbert(MODERNBERT_DEFAULTS | config, stored)
    return _bert(BERT_DEFAULTS | config, stored)


def _bert(config: Json, stored: Arrays) -> Translated:
    family = config["model_type"]
    is_distilbert = family == "distilbert"
    layers = config["n_layers" if is_distilbert else "num_hidden_layers"]
    arrays = {}
    for ours, theirs in _layer_names(layers, family).items():
        weight_name = "scale" if ours.endswith("norm") else "kernel"
        arrays[f"encoder/{ours}/{weight_name}"] = stored[f"{theirs}.weight"].T  # PyTorch stores [outputs, inputs].
        arrays[f"encoder/{ours}/bias"] = stored[f"{theirs}.bias"]
    arrays["encoder/positions"] = _position_vectors(config, stored)
    if family == "mpnet":
        arrays["encoder/relative_bias"] = stored["encoder.relative_attention_bias.weight"]  # [buckets, heads]

    sizes = EncoderSizes(
        layers=layers,
        heads=config["n_heads" if is_distilbert else "num_attention_heads"],
        inner=len(arrays["encoder/block0/up/bias"]),
        positions=len(arrays["encoder/positions"]),
        epsilon=config["layer_norm_eps"],
        relative_bias=family == "mpnet",
        dropout=config["dropout" if is_distilbert else "hidden_dropout_prob"],
    )
    return Translated(sizes, stored["embeddings.word_embeddings.weight"], arrays)


def _layer_names(blocks: int, family: str) -> dict[str, str]:
    """The checkpoint's name for each of our layers."""
    names = {"norm": "embeddings.LayerNorm"}
    stack = "transformer" if family == "distilbert" else "encoder"
    for block in range(blocks):
        for ours, bert, distilbert, mpnet in BLOCK_LAYERS:
            theirs = {"distilbert": distilbert, "mpnet": mpnet}.get(family, bert)
            names[f"block{block}/{ours}"] = f"{stack}.layer.{block}.{theirs}"
    return names


def _position_vectors(config: Json, stored: Arrays) -> np.ndarray:
    family = config["model_type"]
    positions = stored["embeddings.position_embeddings.weight"].astype(np.float32)  # [positions, dim]
    if family == "mpnet":
        return positions[MPNET_FIRST_POSITION:]
    if family == "distilbert":
        return positions
    if "roberta" in family:  # It counts positions from after its padding id.
        positions = positions[config["pad_token_id"] + 1 :]
    # These families have segments. Every piece is in segment 0, so that segment's vector is added once and for all.
    return positions + stored["embeddings.token_type_embeddings.weight"][0]


def _modernbert(config: Json, stored: Arrays) -> Translated:
    layers = config["num_hidden_layers"]
    arrays = {"encoder/norm/scale": stored["embeddings.norm.weight"]}
    for block in range(layers):
        ours = f"encoder/block{block}"
        theirs = f"layers.{block}"
        # Layers that read the same input are stored as one.
        for names, joined in (
            (("query", "key", "value"), "attn.Wqkv"),
            (("attended",), "attn.Wo"),
            (("up", "gate"), "mlp.Wi"),
            (("down",), "mlp.Wo"),
        ):
            for name, kernel in zip(names, np.split(stored[f"{theirs}.{joined}.weight"], len(names)), strict=True):
                arrays[f"{ours}/{name}/kernel"] = kernel.T
        if block > 0:
            arrays[f"{ours}/attention_norm/scale"] = stored[f"{theirs}.attn_norm.weight"]
        arrays[f"{ours}/up_norm/scale"] = stored[f"{theirs}.mlp_norm.weight"]
    arrays[f"encoder/block{layers - 1}/final_norm/scale"] = stored["final_norm.weight"]

    sizes = EncoderSizes(
        layers=layers,
        heads=config["num_attention_heads"],
        inner=len(arrays["encoder/block0/down/kernel"]),
        positions=config["max_position_embeddings"],
        epsilon=config["norm_eps"],
        rotary=tuple(_rotary(config, block) for block in range(layers)),
        dropout=config["mlp_dropout"],
    )
    return Translated(sizes, stored["embeddings.tok_embeddings.weight"], arrays)


def _rotary(config: Json, block: int) -> Rotary:
    """Version 5 of transformers writes layer_types and rope_parameters, and earlier versions the other keys."""
    if config.get("layer_types"):
        is_global = config["layer_types"][block] == "full_attention"
    else:
        is_global = block % config["global_attn_every_n_layers"] == 0
    rope = (config.get("rope_parameters") or {}).get("full_attention" if is_global else "sliding_attention") or {}
    older_base = config["global_rope_theta" if is_global else "local_rope_theta"] or config["global_rope_theta"]
    reach = None if is_global else config["local_attention"] // 2
    return Rotary(base=rope.get("rope_theta") or older_base, reach=reach)
