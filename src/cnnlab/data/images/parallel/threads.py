"""Spreads decoding over the cores, and bounds the memory that it takes."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice

from cnnlab import machine

MOST_WORKERS = 16
_BYTES_IN_FLIGHT = 2 * 10**9
_BYTES_PER_PIXEL = 16  # Pillow's four, and the copies that a decoder and a conversion make.

_in_flight, _small_only = 0, False
_room, _queue = threading.Condition(), threading.Lock()


def worker_count() -> int:
    return min(machine.cores(), MOST_WORKERS)


def in_threads[Job, Result](
    work: Callable[[list[Job]], list[Result]], jobs: Iterable[Job], workers: int, chunk: int
) -> Iterator[Result]:
    """Yield the results in order, taking only a few chunks of `jobs` ahead."""
    remaining = iter(jobs)
    pending: deque[Future[list[Result]]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        while some := list(islice(remaining, chunk)):
            pending.append(pool.submit(work, some))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def room_for(pixels: int) -> Iterator[None]:
    """Wait until a picture fits beside those being decoded. One that never would goes alone."""
    global _in_flight
    if _small_only and pixels > pixel_budget() // MOST_WORKERS:
        raise MemoryError
    # The queue keeps small pictures from overtaking a large one for ever.
    with _queue, _room:
        _room.wait_for(lambda: not _in_flight or _in_flight + pixels <= pixel_budget())
        _in_flight += pixels
    try:
        yield
    finally:
        with _room:
            _in_flight -= pixels
            _room.notify()


def refuse_large_pictures() -> None:
    """For a helper process, which cannot see what the others hold."""
    global _small_only
    _small_only = True


@cache
def pixel_budget() -> int:
    return min(_BYTES_IN_FLIGHT, machine.memory() // 4) // _BYTES_PER_PIXEL
