"""Keeps a command working when its standard output or error is closed, broken or full."""

import errno
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_OUTPUT, _ERROR = 1, 2
# For a pipe whose reader has gone, Windows gives EINVAL.
_READER_GONE = (errno.EPIPE, errno.EINVAL)
_failures: dict[int, OSError] = {}


def protect() -> None:
    # Otherwise the next file opened takes a closed stream's number, and receives libraries' logs.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _ERROR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout, sys.stderr = _protected(sys.stdout, _OUTPUT), _protected(sys.stderr, _ERROR)


def output_is_lost() -> bool:
    return _OUTPUT in _failures


def finish(status: int) -> int:
    """Flush both streams and return the exit status, which is a failure if output was lost."""
    sys.stdout.flush()
    failure = _failures.get(_OUTPUT)
    if failure and failure.errno not in _READER_GONE:
        print(f"Error: Cannot write to standard output: {failure.strerror}.", file=sys.stderr)
    sys.stderr.flush()
    return status or int(failure is not None)


def _protected(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is not None and stream is not (sys.__stdout__, sys.__stderr__)[descriptor - 1]:
        return stream  # The program that called us has put its own in place.
    if isinstance(stream, io.TextIOWrapper) and stream.isatty():
        # Windows' console needs Python's own writer.
        stream.reconfigure(errors="backslashreplace")
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Forgiving(descriptor, "w", closefd=False)),
        stream.encoding if stream else "utf-8",
        errors="backslashreplace",
        line_buffering=descriptor == _ERROR or getattr(stream, "write_through", False),
    )


class _Forgiving(io.FileIO):
    """Remembers its first failure, and from then on discards what it is given."""

    def write(self, content: ReadableBuffer, /) -> int:
        if self.fileno() not in _failures:
            try:
                return super().write(content)
            except OSError as error:
                _failures[self.fileno()] = error
        return memoryview(content).nbytes
