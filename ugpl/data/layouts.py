"""Recognising the folder layouts that users have. No picture is opened here."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ugpl.data import names, pairing, splits, stills
from ugpl.data.clips import Clip, distinct
from ugpl.data.fbms import fbms_masks
from ugpl.data.findings import Findings
from ugpl.data.masks import Mask
from ugpl.data.names import VIDEO_SUFFIXES, child, first_child, folded
from ugpl.data.splits import Dataset
from ugpl.errors import UgplError, some

OWN = "own data"
RESOLUTIONS = ("480p", "Full-Resolution", "1080p")
DAVIS_LISTS = {"480p": "DAVIS-2016", "1080p": "DAVIS-2016", "2017": "DAVIS-2017", "2016": "DAVIS"}
DAVSOD_MASKS = ("GT_object_level", "ground-truth", "GT")
PARTS = {"train": ("train",), "val": ("val",), "test": ("test", "easy", "normal", "difficult")}


class Found(NamedTuple):
    layout: str
    clips: list[Clip]
    lists: Path | None = None  # the layout's own folder of split lists


def find_dataset(root: Path, findings: Findings) -> Dataset:
    dataset = recognise(root, findings)
    if dataset is None:
        raise UgplError(
            f"{root} has no frames in a layout that ugpl knows. Put each clip in "
            "videos/<name>.mp4 or videos/<name>/, and its masks in masks/<name>/."
        )
    if not any(clip.masks for clip in dataset.all):
        findings.problems.append(
            f"{root} has no masks. Put them in masks/<name>/, named after their frames "
            "(for a video: 00000.png, 00010.png, ...)."
        )
    return dataset


def find_footage(path: Path, findings: Findings) -> Dataset:
    """A video, a folder of frames, a folder of either, or a dataset without its masks."""
    if path.is_file():
        return splits.unsplit("video", [Clip(path.stem, path)])
    if dataset := recognise(path, findings, masks=False):
        return dataset
    itself = None if names.files(path, VIDEO_SUFFIXES) else _clip(path.resolve(), findings)
    return splits.unsplit("footage", [itself] if itself else _clips_in(path, findings))


def find_truth(root: Path, findings: Findings) -> Dataset:
    """A dataset, or its masks alone: in a folder for each sequence, or of still images."""
    if dataset := recognise(root, findings):
        return dataset
    folder = child(names.unwrapped(root), *stills.MASK_FOLDERS) or root
    itself = _clip(folder.resolve(), findings)
    clips = [replace(itself, stills=True)] if itself else _clips_in(folder, findings)
    clips = [
        replace(x, dataset=dataset_name(root), masks={i: Mask((f,)) for i, f in enumerate(x.files)})
        for x in clips
    ]
    return _split(Found("masks", clips), root, findings)


def recognise(root: Path, findings: Findings, masks: bool = True) -> Dataset | None:
    """A layout, or one that is divided among folders such as Trainingset and Testset."""
    names.require_folder(root)
    reader = _Reader(dataset_name(root), findings, masks)
    for folder in dict.fromkeys((root, names.unwrapped(root))):
        if found := reader.read(folder):
            return _split(found, folder, findings)
    return _in_parts(names.unwrapped(root), reader)


def _in_parts(root: Path, reader: "_Reader") -> Dataset | None:
    parts: list[tuple[str, Found, Path]] = []
    for folder in [] if names.files(root, VIDEO_SUFFIXES) else names.folders(root):
        part = next((x for x in PARTS if any(w in folded(folder.name) for w in PARTS[x])), None)
        for inner in dict.fromkeys((folder, names.unwrapped(folder))) if part else ():
            if part and (found := reader.read(inner)):
                parts.append((part, found, inner))
                break
    if len(parts) <= 1:  # such as DAVIS-trainval, which has a split of its own
        return _split(*parts[0][1:], reader.findings) if parts else None
    train, val, test = (
        [c for x, found, _ in parts if x == part for c in found.clips] for part in PARTS
    )
    layout, clips = parts[0][1].layout, distinct(train + val + test)
    if listed := splits.by_lists(layout, clips, root, reader.findings):
        return listed
    if train and (val or test):
        return Dataset(layout, clips, train, val or test, "its folders")
    return splits.unsplit(layout, clips)


def require_distinct_names(roots: Sequence[Path]) -> None:
    """A dataset goes by its folder's name, in tables and in the folders of maps."""
    seen: dict[str, Path] = {}
    for root in roots:
        if folded(dataset_name(root)) in seen:
            other = seen[folded(dataset_name(root))]
            raise UgplError(f"The datasets {other} and {root} have one name. Rename or link one.")
        seen[folded(dataset_name(root))] = root


def dataset_name(root: Path) -> str:
    """Not of a link's target: the user chose the link's own."""
    return Path(os.path.normpath(root.absolute())).name


def _split(found: Found, root: Path, findings: Findings) -> Dataset:
    """Lists beside the data come first. Own data is never taken for a benchmark."""
    layout, clips, lists = found
    return (
        splits.by_lists(layout, clips, root, findings)
        or (splits.by_lists(layout, clips, lists, findings) if lists else None)
        or (splits.by_benchmark(layout, clips) if layout != OWN else None)
        or splits.unsplit(layout, clips)
    )


class _Reader:
    def __init__(self, dataset: str, findings: Findings, masks: bool) -> None:
        self.dataset, self.findings, self.masks = dataset, findings, masks

    def read(self, root: Path) -> Found | None:
        found = self._in_trees(root) or self._in_sequences(root)
        return found and found._replace(
            clips=[replace(x, dataset=self.dataset) for x in found.clips]
        )

    def _in_trees(self, root: Path) -> Found | None:
        """Layouts with one folder for all frames, and another for all masks."""
        lists, images = child(root, "ImageSets"), child(root, "JPEGImages")
        annotations = first_child(root, "Annotations", "Annotations_unsupervised")
        if frames := child(root, "videos"):
            layout, masks, lists = OWN, child(root, "masks"), None
        elif frames := first_child(images, *RESOLUTIONS):
            year = first_child(lists, *DAVIS_LISTS)
            layout = DAVIS_LISTS[folded(year.name)] if year else "DAVIS"
            masks, lists = child(annotations, frames.name), year or lists
        elif frames := images:
            masks = annotations or child(root, "GroundTruth")
            layout = "SegTrack-V2" if masks and not annotations else "the authors'"
        else:
            return None
        clips = _clips_in(frames, self.findings)
        if masks and self.masks:
            # SegTrack-V2's worm has a mask without a frame.
            clips = pairing.with_masks(clips, masks, self.findings, strict=layout != "SegTrack-V2")
        flow = first_child(root, "flow", "raft_flow")
        return Found(layout, pairing.with_flow(clips, flow, self.findings), lists)

    def _in_sequences(self, root: Path) -> Found | None:
        """Layouts with a folder for each sequence, which may be the root itself."""
        for folders in ([root.resolve()], names.folders(root)):
            if any(child(folder, "Imgs") for folder in folders):
                clips = [
                    self._sequence(
                        x, child(x, "Imgs"), first_child(x, *DAVSOD_MASKS), pairing.masks_in
                    )
                    for x in folders
                ]
                return Found("DAVSOD", _present(folders, clips, self.findings))
            if any(child(folder, "GroundTruth") and names.files(folder) for folder in folders):
                clips = [self._sequence(x, x, child(x, "GroundTruth"), fbms_masks) for x in folders]
                return Found("FBMS", _present(folders, clips, self.findings))
        return None

    def _sequence(
        self,
        folder: Path,
        frames: Path | None,
        masks: Path | None,
        masks_in: Callable[[Path, Clip, Findings], Mapping[int, Mask]],
    ) -> Clip | None:
        if not (frames and (clip := _clip(frames, self.findings))):
            return None
        clip = replace(clip, name=folder.name, source=folder)
        if masks and self.masks:
            return replace(clip, masks=masks_in(masks, clip, self.findings))
        return clip


def _clip(path: Path, findings: Findings) -> Clip | None:
    if not path.is_dir():
        return Clip(path.stem, path) if path.suffix.lower() in VIDEO_SUFFIXES else None
    frames = tuple(names.by_stem(names.pictures(path, findings), findings).values())
    return Clip(path.name, path, frames) if frames else None


def _clips_in(folder: Path, findings: Findings) -> list[Clip]:
    entries = names.entries(folder) if folder.is_dir() else []
    if not any(clips := [_clip(path, findings) for path in entries]):
        raise UgplError(
            f"{folder} has no frames. Put a video file or a folder there for each clip."
        )
    return _present(entries, clips, findings)


def _present(entries: list[Path], clips: list[Clip | None], findings: Findings) -> list[Clip]:
    if others := [path.name for path, clip in zip(entries, clips, strict=True) if not clip]:
        findings.notes.append(
            f"Passed over in {entries[0].parent}, as neither videos nor folders of frames: "
            f"{some(others)}."
        )
    return distinct([clip for clip in clips if clip])
