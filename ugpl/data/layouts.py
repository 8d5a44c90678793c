"""Finding clips, splits and still images in the folder layouts that users have."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ugpl.console import say
from ugpl.data import names
from ugpl.data.clips import Clip
from ugpl.data.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES, child, folded
from ugpl.errors import UgplError, some

Still = tuple[Path, Path]  # an image and its mask


@dataclass(frozen=True)
class Dataset:
    """Without split lists, every clip is in both `train` and `val`."""

    all: list[Clip]
    train: list[Clip]
    val: list[Clip]

    def split(self, name: str) -> list[Clip]:
        clips = {"all": self.all, "train": self.train, "val": self.val}[name]
        if not clips:
            raise UgplError(
                f"The split lists leave no sequence for {name}. Choose another --split."
            )
        return clips


def find_dataset(root: Path, with_masks: bool = True) -> Dataset:
    """Read a folder in the "own data" or the DAVIS-2016 layout. No picture is opened yet."""
    _require_folder(root)
    if videos := child(root, "videos"):
        masks, lists = child(root, "masks"), root
    elif videos := child(child(root, "JPEGImages"), "480p"):
        masks = child(child(root, "Annotations"), "480p")
        sets = child(root, "ImageSets")
        if sets and not child(sets, "480p"):
            raise UgplError(
                f"{sets} has no 480p/train.txt and val.txt, as DAVIS-2016 has. Add them."
            )
        lists = child(sets, "480p") or root
    else:
        raise UgplError(
            f"{root} has no frames. Put each clip in videos/<name>.mp4 or videos/<name>/, "
            "and its masks in masks/<name>/."
        )
    clips = _attach(_clips_in(videos), masks if with_masks else None, "masks", IMAGE_SUFFIXES)
    if with_masks and not any(clip.masks for clip in clips):
        raise UgplError(
            f"{root} has no masks. Put them in masks/<name>/, named after their frames "
            "(for a video: 00000.png, 00010.png, ...)."
        )
    return _split(with_flow(clips, child(root, "flow")), lists)


def find_footage(path: Path) -> Dataset:
    """A video, a folder of frames, a folder of either, or a dataset. Masks are not needed."""
    if path.is_file():
        clips = [Clip(path.stem, path)]
    elif child(path, "videos") or child(path, "JPEGImages"):
        return find_dataset(path, with_masks=False)
    else:
        _require_folder(path)
        itself = None if names.files(path, VIDEO_SUFFIXES) else _clip(path.resolve())
        clips = [itself] if itself else _clips_in(path)
    return Dataset(clips, clips, clips)


def find_stills(root: Path) -> list[Still]:
    _require_folder(root)
    images, masks = child(root, "images", "DUTS-TR-Image"), child(root, "masks", "DUTS-TR-Mask")
    pictures = names.by_stem(names.files(images)) if images else {}
    if not pictures or not masks:
        raise UgplError(f"{root} has no still images with masks. Put them in images/ and masks/.")
    found = names.by_stem(names.files(masks))
    if lone := [
        path for stem, path in (pictures | found).items() if (stem in pictures) != (stem in found)
    ]:
        raise UgplError(f"Each still image needs a mask of the same name. Unpaired: {some(lone)}.")
    return [(picture, found[stem]) for stem, picture in pictures.items()]


def with_flow(clips: list[Clip], folder: Path | None) -> list[Clip]:
    """The clips with the flow in `folder/<name>/`."""
    if folder:
        _require_folder(folder)
    return _attach(clips, folder, "flow", IMAGE_SUFFIXES | {".flo"})


def require_distinct(clips: Iterable[Clip]) -> None:
    """Two clips of one name would write to one folder."""
    seen: dict[str, Clip] = {}
    for clip in clips:
        if (other := seen.setdefault(folded(clip.name), clip)) is not clip:
            raise UgplError(f"{other.source} and {clip.source} have the same name. Rename one.")


def _require_folder(path: Path) -> None:
    if not path.is_dir():
        raise UgplError(
            f"{path} {'is not a folder' if path.exists() else 'does not exist'}. Check the path."
        )


def _clip(path: Path) -> Clip | None:
    if not path.is_dir():
        return Clip(path.stem, path) if path.suffix.lower() in VIDEO_SUFFIXES else None
    frames = tuple(names.by_stem(names.files(path)).values())
    return Clip(path.name, path, frames) if frames else None


def _clips_in(folder: Path) -> list[Clip]:
    found = {path.name: _clip(path) for path in names.entries(folder)}
    clips = [clip for clip in found.values() if clip]
    if not clips:
        raise UgplError(
            f"{folder} has no frames. Put a video file or a folder there for each clip."
        )
    if others := [name for name, clip in found.items() if not clip]:
        say(f"Passed over in {folder}, as neither videos nor folders of frames: {some(others)}.")
    require_distinct(clips)
    return clips


def _attach(clips: list[Clip], root: Path | None, kind: str, suffixes: set[str]) -> list[Clip]:
    """Pair the files in `root/<name>/` with each clip's frames, as its masks or its flow."""
    if root is None:
        return clips
    known = _by_name(clips)
    found: dict[str, dict[int, Path]] = {}
    for folder in filter(Path.is_dir, names.entries(root)):
        clip = known.get(folded(folder.name))
        if clip is None and kind == "masks":
            raise UgplError(
                f"{folder} matches no clip. Name it after one of: {some(c.name for c in clips)}."
            )
        if clip is None:
            continue
        if clip.name in found:
            raise UgplError(f"{root} has two folders for {clip.name}. Keep one.")
        found[clip.name] = names.pair(names.files(folder, suffixes), clip.files)
    if kind == "masks":
        return [replace(clip, masks=found.get(clip.name, {})) for clip in clips]
    return [replace(clip, flow=found.get(clip.name, {})) for clip in clips]


def _by_name(clips: list[Clip]) -> dict[str, Clip]:
    """A video answers to its name with or without the extension."""
    return {folded(c.source.name): c for c in clips} | {folded(c.name): c for c in clips}


def _split(clips: list[Clip], folder: Path) -> Dataset:
    """With one list alone, the other split is the remaining clips."""
    train, val = (_listed(child(folder, f"{split}.txt"), clips) for split in ("train", "val"))
    if train is None and val is None:
        return Dataset(clips, clips, clips)
    everyone = {clip.name for clip in clips}
    train = everyone - (val or set()) if train is None else train
    val = everyone - train if val is None else val
    if both := sorted(train & val):
        raise UgplError(
            f"Both train.txt and val.txt in {folder} list {some(both)}. Keep each in one."
        )
    return Dataset(clips, *([clip for clip in clips if clip.name in part] for part in (train, val)))


def _listed(path: Path | None, clips: list[Clip]) -> set[str] | None:
    if path is None:
        return None
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UgplError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    known = _by_name(clips)
    listed = set()
    for number, line in enumerate(lines, 1):
        parts = folded(line.strip()).replace("\\", "/").strip("/").split("/")
        # DAVIS-2016 has a line for each frame: /JPEGImages/480p/<name>/00000.jpg ...
        name = parts[2] if parts[0] == "jpegimages" and len(parts) > 3 else "/".join(parts)
        if name and name not in known:
            raise UgplError(
                f"{path}, line {number}: no clip is named {line.strip()!r}. List one name a line."
            )
        if name:
            listed.add(known[name].name)
    return listed
