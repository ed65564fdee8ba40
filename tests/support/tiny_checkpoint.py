"""A random BERT small enough to train in a test, laid out as Hugging Face saves one."""

import json
import string

import numpy as np
from safetensors.numpy import save_file

LAYERS, HEADS, DIM, INNER = 2, 2, 8, 16
WORDS = ["why", "are", "so", "how", "do", "that", "all", "in", "stupid", "smug", "lazy", "admit", "true", "even"]


def write_checkpoint(folder):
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
    (folder / "config.json").write_text(
        json.dumps({"model_type": "bert", "num_hidden_layers": LAYERS, "num_attention_heads": HEADS})
    )

    shapes = {
        f"embeddings.{kind}_embeddings.weight": (rows, DIM)
        for kind, rows in (("word", len(pieces)), ("position", 64), ("token_type", 2))
    }
    parts = {"embeddings.LayerNorm": (DIM,)}
    for i in range(LAYERS):
        block = {f"attention.{name}": (DIM, DIM) for name in ("self.query", "self.key", "self.value", "output.dense")}
        block |= {
            "attention.output.LayerNorm": (DIM,),
            "intermediate.dense": (INNER, DIM),
            "output.dense": (DIM, INNER),
            "output.LayerNorm": (DIM,),
        }
        parts |= {f"encoder.layer.{i}.{name}": shape for name, shape in block.items()}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal("Norm.weight" in name, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    save_file({f"bert.{name}": tensor for name, tensor in tensors.items()}, folder / "model.safetensors")
    return tensors, pieces
