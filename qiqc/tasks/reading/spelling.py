"""When two spellings are one label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

NUMBER = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]{1,18})?")
WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,18})(\.0{1,18}|,0{1,2})?")
PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-"}

# Each pair has the words for yes, then those for no.
ANSWERS = (
    ({"1"}, {"0", "-1"}),
    ({"true", "t"}, {"false", "f"}),
    ({"yes", "y"}, {"no", "n"}),
    ({"positive", "pos"}, {"negative", "neg"}),
)
YES = {word for yes, _ in ANSWERS for word in yes}
NO = {word for _, no in ANSWERS for word in no}


def canonical(label: str) -> str:
    """One form for the spellings of a label that differ in case, spacing or Unicode form."""
    spaced = " ".join(unicodedata.normalize("NFKC", label).split())
    return spaced.replace("\N{MINUS SIGN}", "-").casefold()


def plain_number(key: str) -> str:
    """A canonical label with `1.0` and `+1` written as `1`. Any other label is returned as it is."""
    match = WHOLE_NUMBER.fullmatch(key)
    return str(int(match[1])) if match else key


def is_yes_no(keys: Collection[str]) -> bool:
    """Whether these canonical labels are spellings of just two answers."""
    found = set(keys)
    if not (found <= YES | NO and found & YES and found & NO) or {"0", "-1"} <= found:
        return False
    # Beside `pos` and `neg`, `n` may well mean neutral. It means no only where there is a yes to match it.
    return len(found) == 2 or all(bool(found & yes) == bool(found & no) for yes, no in ANSWERS)


def has_gaps(keys: Iterable[str]) -> bool:
    """Whether `NA` among these canonical labels is a missing label. Among names it could be North America."""
    return all(key in YES | NO or NUMBER.fullmatch(plain_number(key)) for key in keys)


def _counts_whole(keys: Collection[str]) -> bool:
    """Whether these canonical labels are read by value. Codes such as `1.1` and `1.10`, or `01` and `1`, are not."""
    digits = {key for key in keys if key.isdecimal()}
    if len({key.lstrip("0") for key in digits}) < len(digits):
        return False
    return all(WHOLE_NUMBER.fullmatch(key) or key in YES | NO for key in keys)


def merge_spellings(counts: Mapping[str, int], synonyms: bool = True) -> dict[str, int]:
    """The labels behind spellings as typed, in order, with their rows. Each gets its commonest spelling.

    Args:
        counts: The number of rows with each spelling. Those that stand for a missing label are left out.
        synonyms: Whether `yes` and `true` are one label, where all the labels are such answers.
    """
    keys = {spelling: canonical(spelling) for spelling in counts}
    real = set(keys.values()) - PLACEHOLDERS - {""}
    if not (has_gaps(real) and len(real) > 1):
        real = set(keys.values()) - {""}
    whole = _counts_whole(real)
    yes_no = synonyms and whole and is_yes_no({plain_number(key) for key in real})

    spellings: dict[str, Counter[str]] = {}
    for spelling, key in keys.items():
        if key not in real:
            continue
        name = spelling.strip()
        if whole and WHOLE_NUMBER.fullmatch(key):
            key = plain_number(key)
            name = name if re.fullmatch("[0-9]+", name) else key  # This keeps the zeros of `007`.
        if yes_no:
            key = "1" if key in YES else "0"
        spellings.setdefault(key, Counter())[name] += counts[spelling]

    ordered = [spellings[key] for key in sorted(spellings, key=_numbers_first)]
    return {each.most_common(1)[0][0]: each.total() for each in ordered}


def _numbers_first(key: str) -> tuple[bool, Decimal, str]:
    if NUMBER.fullmatch(key):
        return False, Decimal(key), key
    return True, Decimal(0), key


class Spellings:
    """Finds which of a task's `labels` a spelling means."""

    def __init__(self, labels: list[str]) -> None:
        keys = [canonical(label) for label in labels]
        self.whole = _counts_whole(keys)
        self.positions = {self._key(label): position for position, label in enumerate(labels)}
        self.yes_no = len(labels) == 2 and is_yes_no(self.positions)
        self.has_gaps = has_gaps(keys)

    def find(self, spelling: str, synonyms: bool = True) -> int | None:
        """The label's position. With `synonyms`, any word for yes finds the class that means yes."""
        key = self._key(spelling)
        if key in self.positions:
            return self.positions[key]
        if synonyms and self.yes_no and key in YES | NO:
            return next(position for known, position in self.positions.items() if (known in YES) == (key in YES))
        return None

    def allow_synonyms(self, spellings: Iterable[str]) -> bool:
        """Whether a column with these `spellings` holds just two answers, and no third class such as `n`."""
        answers = {self._key(spelling) for spelling in spellings} & (YES | NO)
        return len(answers) == 1 or is_yes_no(answers)

    def is_missing(self, spelling: str) -> bool:
        key = self._key(spelling)
        return key == "" or (self.has_gaps and key in PLACEHOLDERS)

    def _key(self, spelling: str) -> str:
        key = canonical(spelling)
        return plain_number(key) if self.whole else key
