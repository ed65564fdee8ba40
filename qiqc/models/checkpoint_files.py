"""Find the files of a pretrained encoder, in a folder or on Hugging Face, and check that qiqc can run it."""

import json
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.core.records import Json
from qiqc.models.checkpoint_hub import Repository
from qiqc.models.checkpoint_hub import Unreachable as Unreachable

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
FILES = (CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE)
FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "mpnet", "modernbert")
# sentence-transformers adds these, to declare how a text becomes one vector.
MODULES_FILE = "modules.json"
POOLING_FILE = "1_Pooling/config.json"
PROMPTS_FILE = "config_sentence_transformers.json"
DECLARATIONS = (MODULES_FILE, POOLING_FILE, PROMPTS_FILE)


def locate(name: str, offline: bool = False) -> list[Path]:
    """The FILES of a checkpoint. Those of a Hugging Face id are downloaded once, and after that need no network.

    Args:
        name: A folder or a Hugging Face id.
        offline: Whether to download nothing.

    Raises:
        Unreachable: It is not on this machine, and downloads are off or the hub does not answer.
    """
    if Path(name).is_dir():
        return _in_folder(name, FILES)
    repository = Repository(name, offline)
    read_config(repository.required(CONFIG_FILE), name)  # This refuses a wrong model before its weights are fetched.
    repository.announce(name, [TOKENIZER_FILE, WEIGHTS_FILE])
    try:
        for file in DECLARATIONS:
            repository.fetch_if_present(file, beside=CONFIG_FILE)
    except Unreachable:
        # A cache that another program filled may hold the FILES alone, and they are enough to train with.
        if not all(map(repository.cached, FILES)):
            raise
    return [repository.required(file) for file in FILES]


def declaration_files(name: str, offline: bool = False) -> list[Path]:
    """Those of the DECLARATIONS that a checkpoint has. The arguments are those of `locate`."""
    folder = locate(name, offline)[0].parent
    return [folder / file for file in DECLARATIONS if (folder / file).is_file()]


def tokenizer_definition(name: str, offline: bool = False) -> str:
    """The text of a checkpoint's tokenizer.json. No other file is fetched. The arguments are those of `locate`."""
    if Path(name).is_dir():
        (path,) = _in_folder(name, (TOKENIZER_FILE,))
    else:
        repository = Repository(name, offline)
        repository.announce(f"the tokenizer of {name}", [TOKENIZER_FILE])
        path = repository.required(TOKENIZER_FILE)
    return path.read_text(encoding="utf-8", errors="replace")


def _in_folder(name: str, files: tuple[str, ...]) -> list[Path]:
    paths = [Path(name) / file for file in files]
    missing = [path.name for path in paths if not path.is_file()]
    if missing:
        raise QiqcError(
            f"{name} has no {' or '.join(missing)}. Save it with save_pretrained(), "
            "as safetensors with a fast tokenizer."
        )
    return paths


def read_config(path: Path, name: str) -> Json:
    """The config.json at `path` of the checkpoint `name`. It raises if qiqc's encoder would compute something else."""
    config: Json = read_json(path, dict)

    def require(what: str, value: object, supported: tuple[str, ...]) -> None:
        if value not in supported:
            raise QiqcError(
                f"{name} has the unsupported {what} {value!r}. Choose a checkpoint with {', '.join(supported)}."
            )

    require("architecture", config.get("model_type"), FAMILIES)
    for key in "hidden_act", "activation", "hidden_activation":  # BERT's, DistilBERT's and ModernBERT's
        require("activation", config.get(key, "gelu"), ("gelu",))
    if config["model_type"] == "modernbert":
        biased = any(config.get(key) for key in ("attention_bias", "mlp_bias", "norm_bias"))
        require("layers", "biased" if biased else "bias-free", ("bias-free",))
        for rope in config.get("rope_scaling"), *(config.get("rope_parameters") or {}).values():
            if isinstance(rope, dict):
                require("rotary scaling", rope.get("rope_type", rope.get("type", "default")), ("default",))
    else:
        require("position embedding", config.get("position_embedding_type") or "absolute", ("absolute",))
    require("attention", "causal" if config.get("is_decoder") else "bidirectional", ("bidirectional",))
    if config.get("quantization_config"):
        raise quantised(name, "its config.json has a quantization_config")
    return config


def read_json[Parsed](path: Path, expected: type[Parsed]) -> Parsed:
    """One of a checkpoint's small files, which must hold the `expected` type."""
    try:
        parsed = json.loads(path.read_bytes())
    except ValueError:
        parsed = None
    if not isinstance(parsed, expected):
        kind = "object" if expected is dict else "array"
        raise QiqcError(f"{path} is not a JSON {kind}. Download the checkpoint again.")
    return parsed


def quantised(name: str, evidence: str) -> QiqcError:
    """The error for the checkpoint `name`, whose weights this `evidence` shows to be quantised."""
    return QiqcError(f"{name} is quantised: {evidence}. Choose a checkpoint in float32, float16 or bfloat16.")
