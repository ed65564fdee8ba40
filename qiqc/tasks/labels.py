"""Turn the user's labels into class numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from qiqc.core.errors import QiqcError

NO_LABEL = -1
MAX_CLASSES = 1000
YES = {"1", "true", "yes", "y", "t", "pos", "positive"}
NO = {"0", "-1", "false", "no", "n", "f", "neg", "negative"}
PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-"}
NUMBER = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]{1,18}|,0{1,2})?")


@dataclass(frozen=True)
class Classes:
    names: list[str]  # of two, the second is the positive one
    numbers: dict[str, int]  # every spelling met -> its class, or NO_LABEL
    digits: list[str] | None  # "0" or "1" for each class, if they are yes and no


def canonical(label: str) -> str:
    """One form for the spellings of a label: `Spam ` is `spam`, and `1.0` is `1`."""
    label = " ".join(unicodedata.normalize("NFKC", label).split()).replace("\u2212", "-")
    if NUMBER.fullmatch(label):
        return f"{Decimal(label.replace(',', '.')).normalize() + 0:f}"
    return label.casefold()


def find_classes(counts: Mapping[str, int], positive: str | None) -> Classes:
    """The classes behind labels as typed, given how often each occurs."""
    keys = {label: canonical(label) for label in counts}
    real = set(keys.values()) - {""}
    # Among numbers or yes/no answers "NA" is a gap. Among names it could be North America.
    if all(key in YES | NO or NUMBER.fullmatch(key) for key in real - PLACEHOLDERS) and len(real - PLACEHOLDERS) > 1:
        real -= PLACEHOLDERS
    yes_no = real <= YES | NO and bool(real & YES) and bool(real & NO) and not {"0", "-1"} <= real
    merged = {key: str(key in YES) if yes_no else key for key in real}

    spellings: dict[str, Counter[str]] = {}
    for label, key in keys.items():
        if key in real:
            spelling = key if NUMBER.fullmatch(key) and not re.fullmatch("[0-9]+", label.strip()) else label.strip()
            spellings.setdefault(merged[key], Counter())[spelling] += counts[label]
    if len(spellings) > MAX_CLASSES:
        raise QiqcError(
            f"{len(spellings):,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "Is --label-column the right one?"
        )
    order = sorted(spellings, key=lambda key: (0, float(key), "") if NUMBER.fullmatch(key) else (1, 0, key))
    if len(order) == 2 and not yes_no:
        order.sort(key=lambda key: -spellings[key].total())  # the rarer is positive
    if positive is not None:
        key = canonical(positive)
        chosen = str(key in YES) if yes_no and key in YES | NO else key
        if len(order) != 2 or chosen not in order:
            found = ", ".join(spellings[key].most_common(1)[0][0] for key in order[:20])
            raise QiqcError(
                f"--positive-label {positive} must name one of exactly two classes. The classes are: {found}."
            )
        order.sort(key=chosen.__eq__)
    number = {key: i for i, key in enumerate(order)}
    return Classes(
        names=[spellings[key].most_common(1)[0][0] for key in order],
        numbers={label: number[merged[key]] if key in real else NO_LABEL for label, key in keys.items()},
        digits=[str(int(key == "True")) for key in order] if yes_no else None,
    )
