"""Helper processes for small files, whose decoding is mostly Python and cannot use threads.

`multiprocessing` will not do: a fork is unsafe beside TensorFlow's threads, and a spawn runs the
user's script again. A helper ends when its input closes, so none outlives a killed parent.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from cnnlab.data.images.parallel import threads


def in_processes[Job, Result](
    work: Callable[[list[Job]], list[Result]], jobs: Iterable[Job], count: int, chunk: int
) -> Iterator[Result]:
    """As `in_threads`. What a helper cannot do is done here, so errors are raised here too."""
    helpers: dict[int, subprocess.Popen[bytes]] = {}

    def delegate(some: list[Job]) -> list[Result]:
        results: list[Result] | None = None
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            if (thread := threading.get_ident()) not in helpers:
                helpers[thread] = _started()
            helper = helpers[thread]
            assert helper.stdin and helper.stdout
            pickle.dump((work, some), helper.stdin)
            helper.stdin.flush()
            results = pickle.load(helper.stdout)
        return work(some) if results is None else results

    try:
        yield from threads.in_threads(delegate, jobs, count, chunk)
    finally:
        for helper in helpers.values():
            with suppress(OSError), helper:
                helper.kill()


def _started() -> subprocess.Popen[bytes]:
    # A helper has this process's modules, and none from the working folder.
    settings = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | settings,
    )


def _serve() -> None:
    threads.refuse_large_pictures()
    while True:
        work, some = pickle.load(sys.stdin.buffer)
        try:
            results = work(some)
        except Exception:
            results = None
        pickle.dump(results, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
