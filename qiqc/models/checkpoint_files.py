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
FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
NEEDS_EXTRA = "Pretrained encoders need the `encoder` extra. In qiqc's checkout, run: pip install '.[encoder]'"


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
    return [repository.required(file) for file in FILES]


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
    try:
        config = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise QiqcError(f"{path} is not a JSON object. Download the checkpoint again.") from None

    def require(what: str, value: object, supported: tuple[str, ...]) -> None:
        if value not in supported:
            raise QiqcError(
                f"{name} has the unsupported {what} {value!r}. Choose a checkpoint with {', '.join(supported)}."
            )

    require("architecture", config.get("model_type"), FAMILIES)
    require("activation", config.get("hidden_act", config.get("activation", "gelu")), ("gelu",))
    require("position embedding", config.get("position_embedding_type") or "absolute", ("absolute",))
    require("attention", "causal" if config.get("is_decoder") else "bidirectional", ("bidirectional",))
    if config.get("quantization_config"):
        raise quantised(name, "its config.json has a quantization_config")
    return config


def quantised(name: str, evidence: str) -> QiqcError:
    """The error for the checkpoint `name`, whose weights this `evidence` shows to be quantised."""
    return QiqcError(f"{name} is quantised: {evidence}. Choose a checkpoint in float32, float16 or bfloat16.")
