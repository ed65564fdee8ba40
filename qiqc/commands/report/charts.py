"""The geometry of the page's line charts. The template draws them as SVG, which stays sharp and small."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 44, 328, 10, 196  # the plot, in a 340 by 236 box


@dataclass(frozen=True)
class Axis:
    name: str
    low: float = 0
    high: float = 1
    ticks: Sequence[float] = (0, 0.25, 0.5, 0.75, 1)

    @classmethod
    def around(cls, name: str, values: Sequence[float]) -> "Axis":
        low, high = np.floor(min(values) * 50) / 50, np.floor(max(values) * 50 + 1) / 50
        return cls(name, low, high, np.linspace(low, high, 3).round(3).tolist())

    def place(self, values: Any, start: int, end: int) -> np.ndarray:
        return (start + (np.asarray(values, float) - self.low) / (self.high - self.low or 1) * (end - start)).round(1)


def chart(
    title: str, x: Axis, y: Axis, lines: Sequence[tuple[str, Any, Any]], *, dots: bool = False, marker: str = ""
) -> dict[str, Any]:
    """`lines` are (name, xs, ys). Lines of one name share a colour, and those named "" are dashed guides."""
    names = list(dict.fromkeys(name for name, _, _ in lines if name))
    return {
        "title": title,
        "box": (LEFT, RIGHT, TOP, BOTTOM),
        "x": {"name": x.name, "ticks": list(zip(x.ticks, x.place(x.ticks, LEFT, RIGHT).tolist(), strict=True))},
        "y": {"name": y.name, "ticks": list(zip(y.ticks, y.place(y.ticks, BOTTOM, TOP).tolist(), strict=True))},
        "lines": [
            {
                "style": f"c{names.index(name) % 4}" if name else "guide",
                "points": list(zip(x.place(xs, LEFT, RIGHT).tolist(), y.place(ys, BOTTOM, TOP).tolist(), strict=True)),
            }
            for name, xs, ys in lines
        ],
        "legend": names if len(names) > 1 else [],
        "dots": dots,
        "marker": marker,
    }
