"""A run's log is metrics.jsonl. The same rows become TensorBoard's events."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ugpl.formats.log import read_rows
from ugpl.system.files import write_text
from ugpl.system.threads import Item

NOT_CURVES = {"stage", "step", "seconds"}


class Waits:
    """It measures how much of the time goes in waiting for the next batch."""

    def __init__(self) -> None:
        self.since, self.seconds = time.monotonic(), 0.0

    def counted(self, batches: Iterator[Item]) -> Iterator[Item]:
        asked = time.monotonic()
        for batch in batches:
            self.seconds += time.monotonic() - asked
            yield batch
            asked = time.monotonic()

    def share(self) -> float:
        """Return the share of the time since the last call that went in waiting."""
        since, seconds = self.since, self.seconds
        self.since, self.seconds = time.monotonic(), 0.0
        return seconds / (self.since - since)


@contextmanager
def logging(path: Path, events: Path, stage: str, step: int) -> Iterator[Callable[[dict], None]]:
    """Go on from this step. An interrupted attempt's later rows are dropped."""
    # tensorboardX loads PyTorch, which only training can afford. Its SummaryWriter would write
    # on a thread, where a full disk goes unseen.
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.summary import scalar

    kept = [row for row in read_rows(path) if row["stage"] != stage or row["step"] <= step]
    write_text(path, "".join(f"{json.dumps(row)}\n" for row in kept))
    events.mkdir(exist_ok=True)
    for stale in events.glob(f"events.out.tfevents.*.{stage}"):
        stale.unlink()
    with closing(EventsWriter(str(events.absolute() / "events"), f".{stage}")) as board:

        def draw(row: dict) -> None:
            for name in row.keys() - NOT_CURVES:
                point = scalar(f"{stage}/{name}", row[name])
                board.write_event(Event(wall_time=time.time(), step=row["step"], summary=point))

        def log(row: dict) -> None:
            with path.open("a") as file:
                file.write(json.dumps(row) + "\n")
            draw(row)
            board.flush()

        for row in kept:
            if row["stage"] == stage:
                draw(row)
        yield log
