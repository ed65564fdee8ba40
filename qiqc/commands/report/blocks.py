"""What a page consists of. Each kind of block is drawn by the macro in templates/blocks.html that it names.

Every string here is plain text, which the templates escape.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from qiqc.tasks.metrics import Metric

LARGE_NUMBER = 1000  # From here on a number is shown without decimals.


class Block:
    macro: ClassVar[str]


@dataclass(frozen=True)
class Section:
    title: str
    note: str  # says how to read the blocks
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Card:
    """One score at the top of the page."""

    title: str
    value: str
    remarks: Sequence[str]


@dataclass(frozen=True)
class Table(Block):
    macro: ClassVar[str] = "table"

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    wide: bool = False  # whether it takes the whole width of the page
    folded_under: str | None = None  # a line to click on, which hides the table until then


@dataclass(frozen=True)
class MatrixCell:
    rows: int
    share: float  # of the rows of its true class


@dataclass(frozen=True)
class Matrix(Block):
    macro: ClassVar[str] = "matrix"

    names: Sequence[str]
    cells: Sequence[Sequence[MatrixCell]]  # [true class, predicted class]


@dataclass(frozen=True)
class Slider(Block):
    """The exact counts at each position of the threshold's slider. templates/slider.js reads them."""

    macro: ClassVar[str] = "slider"

    negative: str
    positive: str
    tuned: int  # the position of the tuned threshold
    thresholds: list[float]
    true_positives: list[int]
    false_positives: list[int]
    positives: int
    negatives: int


@dataclass(frozen=True)
class Span:
    """A stretch of a quoted text."""

    text: str
    strength: float = 0  # of its highlight, from -1 to 1


@dataclass(frozen=True)
class Field:
    name: str | None  # of its column, if the row has several texts
    spans: Sequence[Span]


@dataclass(frozen=True)
class Quote:
    """One of the user's rows."""

    fields: Sequence[Field]
    caption: str


@dataclass(frozen=True)
class Quotes(Block):
    macro: ClassVar[str] = "quotes"

    title: str
    note: str
    quotes: Sequence[Quote]


@dataclass(frozen=True)
class Explained(Block):
    """Quotes with highlighted words, and what the two colours mean."""

    macro: ClassVar[str] = "explained"

    positive_meaning: str
    negative_meaning: str
    quotes: Sequence[Quote]


@dataclass(frozen=True)
class Chips(Block):
    """A run of words, each with a count."""

    macro: ClassVar[str] = "chips"

    title: str
    words: Sequence[tuple[str, int]]


def count(rows: float) -> str:
    return f"{rows:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float) -> str:
    return f"{share:.1%}"


def decimal(value: float) -> str:
    """A probability, or a score of about that size."""
    return f"{value:.3f}"


def amount(value: float) -> str:
    """A number in the user's units, which may be of any size."""
    return count(value) if abs(value) >= LARGE_NUMBER else f"{value:.4g}"


def metric_value(metric: Metric, value: float) -> str:
    return amount(value) if metric.span == "error" else decimal(value)
