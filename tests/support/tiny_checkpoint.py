"""A random encoder small enough to train in a test, laid out as Hugging Face saves one."""

import json
import string

import numpy as np
from safetensors.numpy import save_file

LAYERS, HEADS, DIM, INNER = 2, 2, 8, 16
POSITIONS = 64
GLOBAL_EVERY, WINDOW, GLOBAL_THETA, LOCAL_THETA = 2, 6, 1000.0, 10.0  # ModernBERT's
WORDS = ["why", "are", "so", "how", "do", "that", "all", "in", "stupid", "smug", "lazy", "admit", "true", "even"]


def write_checkpoint(folder, family="bert"):
    """`family` is bert, mpnet or modernbert. Returns the tensors and the pieces."""
    folder.mkdir(parents=True, exist_ok=True)
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters), "?", *WORDS]
    definition = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "vocab": {piece: i for i, piece in enumerate(pieces)},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(definition))
    config = {"model_type": family, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    if family == "modernbert":
        config |= {"global_attn_every_n_layers": GLOBAL_EVERY, "local_attention": WINDOW}
        config |= {"global_rope_theta": GLOBAL_THETA, "local_rope_theta": LOCAL_THETA}
    (folder / "config.json").write_text(json.dumps(config))

    shapes = modernbert_shapes(len(pieces)) if family == "modernbert" else bert_shapes(len(pieces), family)
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal("orm.weight" in name, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    prefix = "model" if family == "modernbert" else family
    save_file({f"{prefix}.{name}": tensor for name, tensor in tensors.items()}, folder / "model.safetensors")
    return tensors, pieces


def bert_shapes(pieces, family):
    tables = {"word": pieces, "position": POSITIONS, "token_type": 2}
    attention = ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"]
    if family == "mpnet":
        tables = {"word": pieces, "position": POSITIONS + 2}
        attention = ["attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"]
    shapes = {f"embeddings.{kind}_embeddings.weight": (rows, DIM) for kind, rows in tables.items()}
    parts = {"embeddings.LayerNorm": (DIM,)}
    for i in range(LAYERS):
        block = {f"attention.{name}": (DIM,) if "Norm" in name else (DIM, DIM) for name in attention}
        block |= {"intermediate.dense": (INNER, DIM), "output.dense": (DIM, INNER), "output.LayerNorm": (DIM,)}
        parts |= {f"encoder.layer.{i}.{name}": shape for name, shape in block.items()}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    if family == "mpnet":
        shapes["encoder.relative_attention_bias.weight"] = (32, HEADS)
    return shapes


def modernbert_shapes(pieces):
    parts = {"embeddings.tok_embeddings": (pieces, DIM), "embeddings.norm": (DIM,), "final_norm": (DIM,)}
    block = {"attn_norm": (DIM,), "attn.Wqkv": (3 * DIM, DIM), "attn.Wo": (DIM, DIM)}
    block |= {"mlp_norm": (DIM,), "mlp.Wi": (2 * INNER, DIM), "mlp.Wo": (DIM, INNER)}
    parts |= {f"layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in block.items()}
    del parts["layers.0.attn_norm"]
    return {f"{name}.weight": shape for name, shape in parts.items()}


def declare(folder, pooling, modules=("Transformer", "Pooling"), **prompt_config):
    """Add the files of sentence-transformers."""
    (folder / "modules.json").write_text(json.dumps([{"type": f"sentence_transformers.models.{m}"} for m in modules]))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompt_config))
