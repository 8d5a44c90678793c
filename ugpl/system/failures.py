"""This module explains what can end a long job from outside: a signal, a full disk, no memory."""

import errno
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

from ugpl.errors import UgplError

# Both frameworks raise RuntimeError for nearly everything, so only the words tell.
NO_MEMORY = re.compile(
    r"out of memory|can't allocate memory|memory (is )?(not|isn't) enough|allocate memory failed"
    r"|malloc (memory )?failed|bad_alloc|alloc_failed|Memory_Allocation_Failure",
    re.IGNORECASE,
)
LOST_RANK = re.compile(r"Connection (closed|reset) by peer|timed out node")
KEPT = "What was saved is kept"


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int, message: str = "interrupted.") -> None:
        super().__init__(message)
        self.number = number


@dataclass
class StopRequest:
    number: int = 0  # the signal's


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    """Ctrl-C and SIGTERM are noted, for the block to act on. A second Ctrl-C stops at once."""
    request = StopRequest()

    def note(number: int, frame: FrameType | None) -> None:
        if number == request.number == signal.SIGINT:
            raise Stopped(number)
        request.number = request.number or number

    in_main = threading.current_thread() is threading.main_thread()  # where Python handles signals
    earlier = {x: signal.signal(x, note) for x in (signal.SIGINT, signal.SIGTERM) if in_main}
    try:
        yield request
    finally:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
    if request.number:  # it came after the block's last look
        raise Stopped(request.number)


@contextmanager
def ending_after_sigterm(seconds: float) -> Iterator[None]:
    """The process ends this long after SIGTERM, even if the block is stuck in a framework's call.

    MindSpore sends SIGTERM to a rank that waits for a dead one, where no Python handler can run.
    """
    done, (heard, told) = threading.Event(), socket.socketpair()

    def watch() -> None:
        while numbers := heard.recv(64):
            if signal.SIGTERM in numbers and not done.wait(seconds):
                print(f"ugpl: Another rank does not answer. {KEPT}.", file=sys.stderr, flush=True)
                os._exit(128 + signal.SIGTERM)

    told.setblocking(False)
    earlier, watcher = signal.set_wakeup_fd(told.fileno()), threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        signal.set_wakeup_fd(earlier)
        told.close()
        watcher.join()
        heard.close()


def explained(error: Exception) -> str | None:
    """Return the cause and the remedy, unless the error is a fault in ugpl."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        place = f" at {error.filename}" if error.filename else ""
        return f"The disk is full{place}. {KEPT}: make room, and run the command again."
    if isinstance(error, UgplError | OSError):
        return str(error)
    if isinstance(error, MemoryError) or NO_MEMORY.search(str(error)):
        return (
            f"The device is out of memory. {KEPT}: run the command again on a freer device or on "
            "more of them, or start a new run with a smaller batch."
        )
    if LOST_RANK.search(str(error)):
        return f"Another rank has died; its log says why. {KEPT}: run the command again."
    return None
