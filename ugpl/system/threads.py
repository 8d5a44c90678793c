"""Work is done ahead on threads, since MindSpore hangs in a forked process."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, count, islice, takewhile
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = cv2.getNumberOfCPUs()  # which heeds a container's limits
WORKERS = min(CORES, 8)


def prefetch(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS, held: int = 0
) -> Generator[Result, None, None]:
    """Work as `map` does, but ahead by one item for each worker, or by `held` if that is more."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > max(workers, held):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def ahead(items: Iterable[Item], held: int) -> Iterator[Item]:
    """Yield the same items, which a thread of their own takes up to `held` in advance."""
    stream = iter(items)
    singles = prefetch(lambda _: list(islice(stream, 1)), count(), workers=1, held=held)
    return chain.from_iterable(takewhile(bool, singles))
