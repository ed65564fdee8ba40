"""Find the files of a pretrained encoder, in a folder or on Hugging Face, and check that qiqc can run it."""

import json
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.core.records import Json

CONFIG_FILE = "config.json"
FILES = (CONFIG_FILE, "tokenizer.json", "model.safetensors")
FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
NEEDS_EXTRA = "Pretrained encoders need the `encoder` extra. In qiqc's checkout, run: pip install '.[encoder]'"


def locate(name: str) -> list[Path]:
    """The FILES of the checkpoint `name`. A Hugging Face id is downloaded once, and after that needs no network."""
    if not Path(name).is_dir():
        read_config(_download(name, CONFIG_FILE), name)  # This refuses a wrong model before its weights are fetched.
        return [_download(name, file) for file in FILES]
    paths = [Path(name) / file for file in FILES]
    missing = [path.name for path in paths if not path.is_file()]
    if missing:
        raise QiqcError(
            f"{name} has no {' or '.join(missing)}. Save it with save_pretrained(), "
            "as safetensors with a fast tokenizer."
        )
    return paths


def _download(name: str, file: str) -> Path:
    try:
        import huggingface_hub as hub
    except ImportError:
        raise QiqcError(NEEDS_EXTRA) from None
    try:
        cached = hub.try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(name, file))
    except Exception as error:  # The errors of the client and of its HTTP library share no narrower base.
        cause = str(error).strip().partition("\n")[0]
        raise QiqcError(
            f"{name} is not a folder, and its {file} could not be downloaded from Hugging Face ({cause}). "
            f"Check the id and the network, or name a folder that holds {', '.join(FILES)}."
        ) from None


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
