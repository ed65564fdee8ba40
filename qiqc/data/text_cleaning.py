"""Give each character one spelling, before a text is split into tokens."""

import html
import html.entities
import itertools
import re
import unicodedata

# HTML's line break, as it is or escaped. Both Python and Arrow read this pattern.
LINE_BREAK = r"(?:<|&(?:amp;)*lt;)[bB][rR] */?(?:>|&(?:amp;)*gt;)"
# Scraped text is often escaped more than once. The semicolon is required, so "?a=1&copy=2" stays as it is.
ENTITY = re.compile(r"&(?:amp;)*(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")
# The soft hyphen, the word joiner, the byte-order mark and the direction marks only steer how a word is drawn.
INVISIBLE = re.compile("[\u00ad\u2060\ufeff\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
CURLY_APOSTROPHE = "\u2019"
ZERO_WIDTH_SPACE = "\u200b"

# Combining marks do not match \w, except for the two half-width sound marks of Japanese.
LONG_RUN = 200
LONG_RUN_OF_MARKS = re.compile(rf"[\W\uff9e\uff9f]{{{LONG_RUN},}}")


def without_markup(text: str) -> str:
    """The `text` with HTML's line breaks as spaces, its entities decoded, and no invisible characters."""
    if "<" in text or "&" in text:
        text = re.sub(LINE_BREAK, " ", text)
        text = ENTITY.sub(_decoded_entity, text)
    return text if text.isascii() else INVISIBLE.sub("", text)


def _decoded_entity(match: re.Match[str]) -> str:
    name = match[1]
    if name.startswith("#"):
        return html.unescape(f"&{name}")
    return html.entities.html5.get(name, f"&{name}")


def normal_form(text: str) -> str:
    """The `text` in Unicode's form NFKC, with straight apostrophes, and with zero-width spaces as spaces."""
    if text.isascii():
        return text
    if len(text) >= LONG_RUN:
        text = LONG_RUN_OF_MARKS.sub(_in_canonical_order, text)
    text = unicodedata.normalize("NFKC", text)
    return text.replace(CURLY_APOSTROPHE, "'").replace(ZERO_WIDTH_SPACE, " ")


def _in_canonical_order(match: re.Match[str]) -> str:
    """Sort a run of combining marks as NFKC would. Python's own sort of them takes quadratic time."""
    decomposed = "".join(unicodedata.normalize("NFKD", character) for character in match[0])
    runs = itertools.groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
