"""What a sentence encoder declares beside its weights: its pooling, its normalisation and its prompt."""

import json
from pathlib import Path
from typing import Any, NamedTuple, get_args

from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.core.records import Json
from qiqc.models.architecture import Pooling
from qiqc.models.checkpoint_files import MODULES_FILE, POOLING_FILE, PROMPTS_FILE, read_json
from qiqc.models.pieces import PieceTokenizer

MODULES = ("Transformer", "Pooling", "Normalize")
FLAG_PREFIX = "pooling_mode_"  # Earlier versions of sentence-transformers write a flag for each mode.
FLAGGED_MODES = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
TASK_PROMPT = "classification"
PROMPT_TOKEN = "[qiqc prompt]"  # the template's name for the prompt's pieces


class Declared(NamedTuple):
    pooling: Pooling = "mean"
    normalise: bool = False
    prompt: str = ""


def read_declarations(folder: Path, name: str) -> Declared:
    """What the checkpoint `name` declares in its `folder`. What qiqc does not compute gets a notice."""
    if not (folder / MODULES_FILE).is_file():
        return Declared()

    def pass_over(what: str, instead: str) -> None:
        log.warning("%s declares %s, which qiqc does not compute. It %s.", name, what, instead)

    modules = [module["type"].rpartition(".")[2] for module in read_json(folder / MODULES_FILE, list)]
    for module in modules:
        if module not in MODULES:
            pass_over(f"a {module} module", "fits its own output layer in that place")
    if "Pooling" in modules and not (folder / POOLING_FILE).is_file():
        raise QiqcError(f"{name} has {MODULES_FILE} but no {POOLING_FILE}. Download the whole checkpoint again.")

    pooling = _optional_json(folder / POOLING_FILE)
    modes = _pooling_modes(pooling)
    if len(modes) > 1 or modes[0] not in get_args(Pooling):
        pass_over(f"pooling by {' and '.join(modes)}", "takes the mean of the last states")
        modes = ["mean"]
    prompt = _prompt(_optional_json(folder / PROMPTS_FILE))
    if prompt and not pooling.get("include_prompt", True):
        pass_over("pooling that leaves out its prompt", "pools the prompt too")
    return Declared(modes[0], "Normalize" in modules, prompt)


def _optional_json(path: Path) -> Json:
    return read_json(path, dict) if path.is_file() else {}


def _pooling_modes(pooling: Json) -> list[Any]:
    flags = [key.removeprefix(FLAG_PREFIX) for key, on in pooling.items() if key.startswith(FLAG_PREFIX) and on]
    modes = pooling.get("pooling_mode") or [FLAGGED_MODES.get(flag, flag) for flag in flags] or "mean"
    return [modes] if isinstance(modes, str) else modes


def _prompt(config: Json) -> str:
    """The default prompt, or else the one for classification. Those for queries and documents are for search."""
    prompts = config.get("prompts") or {}
    if config.get("default_prompt_name"):
        return prompts[config["default_prompt_name"]] or ""
    return next((prompt or "" for name, prompt in prompts.items() if name.lower() == TASK_PROMPT), "")


def with_prompt(definition: str, prompt: str) -> str:
    """A tokenizer.json that puts the `prompt` before each text, as part of its template of special tokens."""
    if not prompt.strip():
        return definition
    tokenizer = json.loads(definition)
    bare = PieceTokenizer(json.dumps(tokenizer | {"post_processor": None}), max_len=len(prompt.encode()) + 1)
    ids = bare.encode([prompt.rstrip(" ")]).tokens.tolist()

    template = _template(tokenizer.get("post_processor"))
    template["special_tokens"][PROMPT_TOKEN] = {"id": PROMPT_TOKEN, "ids": ids, "tokens": [PROMPT_TOKEN] * len(ids)}
    for items in template["single"], template["pair"]:
        first_text = next(index for index, item in enumerate(items) if "Sequence" in item)
        items.insert(first_text, _item(PROMPT_TOKEN))
    tokenizer["post_processor"] = template

    # In byte-level BPE, the space that ends the prompt belongs to the first piece of the text.
    pre_tokenizer = tokenizer.get("pre_tokenizer") or {}
    if pre_tokenizer.get("type") == "ByteLevel" and prompt.endswith(" "):
        pre_tokenizer["add_prefix_space"] = True
    return json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))


def _template(processor: Json | None) -> Json:
    """A post-processor as the template that adds the same special tokens."""
    steps = processor.get("processors", [processor]) if processor else []
    by_type = {step["type"]: step for step in steps}
    if "TemplateProcessing" in by_type:
        return by_type["TemplateProcessing"]
    single = "A"
    pair = "A B"
    special = {}
    if step := by_type.get("BertProcessing") or by_type.get("RobertaProcessing"):
        single = "cls A sep"
        pair = "cls A sep B sep" if "BertProcessing" in by_type else "cls A sep sep B sep"
        special = {role: {"id": role, "tokens": step[role][:1], "ids": step[role][1:]} for role in ("cls", "sep")}
    return {
        "type": "TemplateProcessing",
        "single": [_item(name) for name in single.split()],
        "pair": [_item(name) for name in pair.split()],
        "special_tokens": special,
    }


def _item(name: str) -> Json:
    """A template calls its texts A and B."""
    return {"Sequence" if name in ("A", "B") else "SpecialToken": {"id": name, "type_id": 0}}
