"""The learning rate over a run, and the clock that shortens the run to meet a deadline."""

import math
import time

WARM_UP = 0.1  # the share of the schedule during which the rate rises
UNTIMED_STEPS = 2  # the first step includes compiling, so timing starts with the second
SCORING_OVERHEAD = 2.0  # seconds, for tracing and compiling the scorer
SLOW_START = 0.05  # the share of the schedule by which the first steps may lag without shortening it


def learning_rate_factor(progress: float) -> float:
    """A linear warm-up, then a cosine down to 0, as `progress` goes from 0 to 1."""
    if progress < WARM_UP:
        return progress / WARM_UP
    return (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


class Clock:
    """Tells how far the schedule has come. That follows the steps, unless they would overrun the deadline.

    Args:
        deadline: When training and scoring must be over, as `time.time()` counts, or None.
        scoring_steps: How long the scoring after the training will take, measured in training steps.
    """

    def __init__(self, deadline: float | None, scoring_steps: float) -> None:
        self.deadline = deadline
        self.scoring_steps = scoring_steps
        self.steps = 0
        self.start_time = 0.0
        self.start_progress = 0.0
        self.cut_short = False  # whether the deadline has ever moved the schedule on

    def progress(self, by_steps: float) -> float:
        """Call this once before each step, with the share of the planned steps that is done."""
        self.steps += 1
        if self.deadline is None or self.steps <= UNTIMED_STEPS:
            self.start_time = time.time()
            self.start_progress = by_steps
            return by_steps
        elapsed = time.time() - self.start_time
        seconds_per_step = elapsed / (self.steps - UNTIMED_STEPS)
        scoring_seconds = SCORING_OVERHEAD + self.scoring_steps * seconds_per_step
        available = max(self.deadline - self.start_time - scoring_seconds, 1e-9)
        used = elapsed / available
        by_time = self.start_progress + (1 - self.start_progress) * used - SLOW_START * (1 - used)
        if by_time > by_steps:
            self.cut_short = True
        return max(by_steps, by_time)
