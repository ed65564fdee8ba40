"""The learning rate over a run, and the clock that squeezes it in before a deadline."""

import math
import time

WARM_UP = 0.1  # of the schedule


def learning_rate_factor(progress: float) -> float:
    """A linear warm-up, then a cosine down to 0."""
    if progress < WARM_UP:
        return progress / WARM_UP
    return (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


class Clock:
    """How far the schedule has come. If its steps would overrun a deadline, time takes over."""

    def __init__(self, deadline: float | None, scoring_steps: float) -> None:
        self.deadline, self.scoring_steps = deadline, scoring_steps
        self.ticks, self.started, self.first, self.hurried = 0, 0.0, 0.0, False

    def progress(self, by_steps: float) -> float:
        self.ticks += 1
        if self.deadline is None or self.ticks <= 2:  # the first step holds the compilation
            self.started, self.first = time.time(), by_steps
            return by_steps
        elapsed = time.time() - self.started
        scoring = 2 + self.scoring_steps * elapsed / (self.ticks - 2)
        used = elapsed / max(self.deadline - self.started - scoring, 1e-9)
        by_time = self.first + (1 - self.first) * used - 0.05 * (1 - used)  # a slow start is forgiven
        self.hurried |= by_time > by_steps
        return max(by_steps, by_time)
