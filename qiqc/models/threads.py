"""Spread work over the cores. The numerical libraries release Python's lock, so threads are enough."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """The result of `function` for each of the `items`, in their order, from at most this many `threads`.

    No thread outlives the call, so the process may fork afterwards.
    """
    items = list(items)
    if min(len(items), threads) <= 1:  # Starting a thread would delay the answer for a single text.
        return list(map(function, items))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, the items that have not been begun are dropped.
