"""A split says which of a dataset's clips are trained on, and which are scored."""

from dataclasses import dataclass
from pathlib import Path

from ugpl.data import benchmarks
from ugpl.data.clips import Clip
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.names import child, folded
from ugpl.errors import UgplError, some

LISTS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}


@dataclass(frozen=True)
class Dataset:
    layout: str
    all: list[Clip]
    train: list[Clip]
    val: list[Clip]
    split_by: str = "nothing, so every sequence is trained on and scored"

    def split(self, name: str) -> list[Clip]:
        clips = {"all": self.all, "train": self.train, "val": self.val}[name]
        if not clips:
            raise UgplError(
                f"The split of {self.all[0].dataset} leaves no sequence for {name}. "
                "Choose another --split."
            )
        return clips


def unsplit(layout: str, clips: list[Clip]) -> Dataset:
    return Dataset(layout, clips, clips, clips)


def by_lists(
    layout: str, clips: list[Clip], folder: Path, diagnostics: Diagnostics
) -> Dataset | None:
    """With one list alone, the other split is the remaining clips. A test list is held out."""
    # Windows hides extensions, so that a file that shows as train.txt may end in two.
    paths = {
        split: child(folder, *(stem + end for stem in stems for end in (".txt", ".txt.txt")))
        for split, stems in LISTS.items()
    }
    lists = {split: _listed(path, clips, diagnostics) for split, path in paths.items() if path}
    if not lists:
        return None
    if lists.get("train") == set() and not diagnostics.problems:
        diagnostics.problems.append(f"{paths['train']} lists no clip. Fill it in, or remove it.")
    everyone = {clip.name for clip in clips}
    val = lists.get("val", lists.get("test", everyone - lists.get("train", set())))
    train = lists.get("train", everyone - val - lists.get("test", set()))
    for split in ("val", "test"):
        if both := sorted(train & lists.get(split, set())):
            diagnostics.problems.append(
                f"Both train.txt and {split}.txt in {folder} list {some(both)}. Keep each in one."
            )
    parts = ([clip for clip in clips if clip.name in part] for part in (train, val))
    return Dataset(layout, clips, next(parts), next(parts), f"the lists in {folder}")


def by_benchmark(layout: str, clips: list[Clip]) -> Dataset | None:
    """Split a copy that has only one benchmark's sequences, and some of each split."""
    for name, (trained, scored) in benchmarks.SPLITS.items():
        train, val = ([x for x in clips if folded(x.name) in part] for part in (trained, scored))
        if train and val and {folded(clip.name) for clip in clips} <= trained | scored:
            return Dataset(layout, clips, train, val, f"{name}'s official lists")
    return None


def _listed(path: Path, clips: list[Clip], diagnostics: Diagnostics) -> set[str]:
    """A line only ever picks a clip that was found on disk. It never becomes a path."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        diagnostics.problems.append(f"{path} is not UTF-8 text. Save it as UTF-8.")
        return set()
    # A video answers to its name with or without the extension.
    known = {folded(x.source.name): x for x in clips} | {folded(x.name): x for x in clips}
    listed, unknown = set(), set()
    for number, line in enumerate(lines, 1):
        parts = folded(line.strip()).replace("\\", "/").strip("/").split("/")
        # DAVIS-2016 has a line for each frame: /JPEGImages/480p/<name>/00000.jpg ...
        name = parts[2] if parts[0] == "jpegimages" and len(parts) > 3 else "/".join(parts)
        if name in known:
            listed.add(known[name].name)
        elif name and name not in unknown:
            unknown.add(name)
            diagnostics.problems.append(
                f"{path}, line {number}: no clip is named {line.strip()[:80]!r}. "
                "List one name a line."
            )
    return listed
