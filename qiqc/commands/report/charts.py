"""The geometry of the page's charts. The template draws them as SVG, which stays sharp and small."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from qiqc.commands.report.blocks import Block

COLOURS = 4  # that templates/page.css defines
MOST_TICK_GAPS = 5
ROUND_STEPS = (1, 2, 5, 10)
TICK_PREFIXES = {1e9: "B", 1e6: "M", 1e3: "k"}


@dataclass(frozen=True)
class Axis:
    """By default, the axis of a share."""

    name: str
    low: float = 0
    high: float = 1
    ticks: Sequence[float] = (0, 0.25, 0.5, 0.75, 1)

    @classmethod
    def around(cls, name: str, values: ArrayLike) -> Self:
        """An axis that holds these values, with ticks at round numbers."""
        numbers = np.asarray(values)
        low = float(numbers.min())
        high = float(numbers.max())
        if math.isclose(low, high):
            high = low + max(abs(low), 1) / 10
        least_step = (high - low) / MOST_TICK_GAPS
        magnitude = 10 ** math.floor(math.log10(least_step))
        step = next((size * magnitude for size in ROUND_STEPS if size * magnitude >= least_step), least_step)
        ticks = [step * i for i in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return cls(name, ticks[0], ticks[-1], ticks)

    def place(self, values: ArrayLike, start: int, end: int) -> list[float]:
        """Where these values fall if the axis is drawn from `start` to `end`."""
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return (start + shares * (end - start)).round(1).tolist()

    def placed_ticks(self, start: int, end: int) -> list[tuple[str, float]]:
        return list(zip(map(self._tick_label, self.ticks), self.place(self.ticks, start, end), strict=True))

    def _tick_label(self, value: float) -> str:
        step = (self.high - self.low) / max(len(self.ticks) - 1, 1)
        for size, prefix in TICK_PREFIXES.items():
            if value and 2 * step >= size:
                return f"{value / size:g}{prefix}"
        return f"{value:g}"


@dataclass(frozen=True)
class Series:
    """Series of the same name share a colour."""

    xs: ArrayLike
    ys: ArrayLike
    style: Literal["line", "dotted-line", "cloud", "point", "guide"] = "line"
    name: str = ""


@dataclass(frozen=True)
class Chart(Block):
    macro: ClassVar[str] = "chart"

    # The picture's size, and the edges of the plot within it.
    width: ClassVar[int] = 340
    height: ClassVar[int] = 236
    left: ClassVar[int] = 50
    right: ClassVar[int] = 324
    top: ClassVar[int] = 10
    bottom: ClassVar[int] = 196

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    marker: str | None = None  # the id of a dot that the slider moves

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(series.name for series in self.series if series.style != "guide"))

    def colour(self, name: str) -> int:
        return self.names.index(name) % COLOURS

    def points(self, series: Series) -> list[tuple[float, float]]:
        xs = self.x.place(series.xs, self.left, self.right)
        ys = self.y.place(series.ys, self.bottom, self.top)
        return list(zip(xs, ys, strict=True))


def diagonal(axis: Axis) -> Series:
    """The line on which x equals y, where both have this axis."""
    ends = [axis.low, axis.high]
    return Series(ends, ends, "guide")
