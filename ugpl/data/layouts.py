"""This module recognises the folder layouts that users have. It opens no picture."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ugpl.data import benchmarks, footage, names, pairing, splits, stills
from ugpl.data.clips import Clip, distinct
from ugpl.data.conventions import ConventionsFile
from ugpl.data.diagnostics import Diagnostics
from ugpl.data.drawing_folders import with_drawings_beside
from ugpl.data.fbms import with_fbms_masks
from ugpl.data.mask_folders import with_masks, with_masks_in, with_objects
from ugpl.data.names import VIDEO_SUFFIXES, child, first_child, folded
from ugpl.data.splits import Dataset
from ugpl.errors import UgplError

OWN = "own data"
RESOLUTIONS = ("480p", "Full-Resolution", "1080p")
DAVIS_LISTS = {"480p": "DAVIS-2016", "1080p": "DAVIS-2016", "2017": "DAVIS-2017", "2016": "DAVIS"}
DAVSOD_MASKS = ("GT_object_level", "ground-truth", "GT")
PARTS = {"train": ("train",), "val": ("val",), "test": ("test", "easy", "normal", "difficult")}


class Found(NamedTuple):
    layout: str
    clips: list[Clip]
    lists: Path | None = None  # the layout's own folder of split lists


def find_dataset(root: Path, diagnostics: Diagnostics) -> Dataset:
    dataset = recognise(root, diagnostics)
    if dataset is None:
        raise UgplError(
            f"{root} has no frames in a layout that ugpl knows. Put each clip in "
            "videos/<name>.mp4 or videos/<name>/, and its masks in masks/<name>/."
        )
    if not any(clip.masks for clip in dataset.all):
        diagnostics.problems.append(
            f"{root} has no masks. Put them in masks/<name>/, named after their frames "
            "(for a video: 00000.png, 00010.png, ...)."
        )
    return dataset


def find_footage(path: Path, diagnostics: Diagnostics) -> Dataset:
    """Find a video, a folder of frames, a folder of either, or a dataset without its masks."""
    if path.is_file():
        clips = [Clip(path.stem, path)]
    elif dataset := recognise(path, diagnostics, masks=False):
        return dataset
    elif stills.holds_stills(path) and child(names.unwrapped(path), *stills.STILL_MASK_FOLDERS):
        images = child(names.unwrapped(path), *stills.IMAGE_FOLDERS) or path
        pictures = tuple(names.pictures_by_stem(images, diagnostics).values())
        clips = [Clip(images.name, images, pictures, stills=True)]
    else:
        clips = footage.loose_footage(path, diagnostics)
    # A clip that is taken out of its dataset keeps what is stated for it there.
    if folded((videos := clips[0].source.absolute().parent).name) == "videos":
        file = ConventionsFile(videos.parent)
        clips = [replace(x, conventions=file.of(x.name, x.source.name)) for x in clips]
    return splits.unsplit("footage", clips)


def find_truth(root: Path, diagnostics: Diagnostics) -> Dataset:
    """Find a dataset, or its masks alone: in a folder for each sequence, or of still images."""
    if dataset := recognise(root, diagnostics):
        return dataset
    unwrapped = names.unwrapped(root)
    folder = child(unwrapped, *stills.STILL_MASK_FOLDERS) or root
    in_dataset = [root.resolve().parent] * (folded(root.resolve().name) in names.MASK_FOLDERS)
    file = ConventionsFile(root, unwrapped, *in_dataset)
    inner = {x for x in names.input_folders(folder) if names.files(x) or names.folders(x)}
    if len(names.files(folder)) > footage.MOST_STRAYS * bool(inner):
        files = tuple(names.pictures_by_stem(folder, diagnostics).values())
        stated = file.of()
        masks = {index: stills.still_mask(path, stated) for index, path in enumerate(files)}
        clips = [Clip(folder.resolve().name, folder, files, masks, stills=True, conventions=stated)]
    elif not inner:
        raise UgplError(f"{folder} has no masks. Put them in a folder for each sequence.")
    else:
        entries = names.entries(folder)
        found = [_masks_alone(x, file, diagnostics) if x in inner else None for x in entries]
        clips = footage.present(entries, found, diagnostics)
    return _split(
        Found("masks", [replace(x, dataset=dataset_name(root)) for x in clips]), root, diagnostics
    )


def _masks_alone(folder: Path, file: ConventionsFile, diagnostics: Diagnostics) -> Clip:
    """Without frames, the masks' own names stand for theirs, unless only the numbers can."""
    clip = Clip(folder.name, folder, conventions=(stated := file.of(folder.name)))
    if names.folders(folder) or stated.numbering or stated.frame_number:
        return with_masks_in(folder, clip, diagnostics)
    files = tuple(names.pictures_by_stem(folder, diagnostics).values())
    return with_objects(replace(clip, files=files), dict(enumerate(files)), {}, diagnostics)


def recognise(root: Path, diagnostics: Diagnostics, masks: bool = True) -> Dataset | None:
    """Recognise a layout, or one that is divided among folders such as Trainingset and Testset."""
    names.require_folder(root)
    roots = list(dict.fromkeys((root, names.unwrapped(root))))
    reader = _Reader(roots, diagnostics, masks)
    for folder in roots:
        if found := reader.read(folder):
            dataset: Dataset | None = _split(found, folder, diagnostics)
            break
    else:
        dataset = _in_parts(roots[-1], reader)
    if dataset:
        known = [name for x in dataset.all for name in (x.own_name or x.name, x.source.name)]
        ConventionsFile(*roots).require_clips(known, diagnostics)
    return dataset


def _in_parts(root: Path, reader: "_Reader") -> Dataset | None:
    parts: list[tuple[str, Found, Path]] = []
    for folder in [] if names.files(root, VIDEO_SUFFIXES) else names.folders(root):
        part = next((x for x in PARTS if any(w in folded(folder.name) for w in PARTS[x])), None)
        for inner in dict.fromkeys((folder, names.unwrapped(folder))) if part else ():
            if part and (found := reader.read(inner)):
                parts.append((part, found, inner))
                break
    if len(parts) <= 1:  # such as DAVIS-trainval, which has a split of its own
        return _split(*parts[0][1:], reader.diagnostics) if parts else None
    train, val, test = (
        [c for x, found, _ in parts if x == part for c in found.clips] for part in PARTS
    )
    layout, clips = parts[0][1].layout, distinct(train + val + test)
    if listed := splits.by_lists(layout, clips, root, reader.diagnostics):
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
    """Return the folder's name. For a link that is the link's own name, which the user chose."""
    return Path(os.path.normpath(root.absolute())).name


def _split(found: Found, root: Path, diagnostics: Diagnostics) -> Dataset:
    """Lists beside the data come first. Own data is never taken for a benchmark."""
    layout, clips, lists = found
    return (
        splits.by_lists(layout, clips, root, diagnostics)
        or (splits.by_lists(layout, clips, lists, diagnostics) if lists else None)
        or (splits.by_benchmark(layout, clips) if layout != OWN else None)
        or splits.unsplit(layout, clips)
    )


class _Reader:
    def __init__(self, roots: list[Path], diagnostics: Diagnostics, masks: bool) -> None:
        self.roots, self.diagnostics, self.masks = roots, diagnostics, masks
        self.conventions_in = cache(lambda root: ConventionsFile(*roots, root))

    def read(self, root: Path) -> Found | None:
        found = self._in_trees(root) or self._in_sequences(root) or self._in_visal(root)
        return found and found._replace(
            clips=[replace(x, dataset=dataset_name(self.roots[0])) for x in found.clips]
        )

    def _in_trees(self, root: Path) -> Found | None:
        """Read layouts with one folder for all frames, and another for all masks."""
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
        clips = self._stated(layout, footage.clips_in(frames, self.diagnostics), root)
        if masks and self.masks:
            clips = with_masks(clips, masks, self.diagnostics)
        if layout == OWN and self.masks:
            clips = [with_drawings_beside(x, self.diagnostics) for x in clips]
        flow = first_child(root, "flow", "raft_flow")
        clips = pairing.with_flow(clips, flow, self.diagnostics)
        if self.masks and flow and names.entries(flow) and not any(clip.flow for clip in clips):
            self.diagnostics.problems.append(
                f"{flow} has no clip's flow. Put it in <clip>/<frame>.flo or .png, or move it out."
            )
        return Found(layout, clips, lists)

    def _in_sequences(self, root: Path) -> Found | None:
        """Read layouts with a folder for each sequence, which may be the root itself."""
        for folders in ([root.resolve()], names.input_folders(root)):
            if any(child(folder, "Imgs") for folder in folders):
                parts = [(x, child(x, "Imgs"), first_child(x, *DAVSOD_MASKS)) for x in folders]
                return self._sequences("DAVSOD", root, parts, with_masks_in)
            if any(child(folder, "GroundTruth") and names.files(folder) for folder in folders):
                parts = [(x, x, child(x, "GroundTruth")) for x in folders]
                return self._sequences("FBMS", root, parts, with_fbms_masks)
        return None

    def _sequences(
        self,
        layout: str,
        root: Path,
        parts: list[tuple[Path, Path | None, Path | None]],
        masked: Callable[[Path, Clip, Diagnostics], Clip],
    ) -> Found:
        """Each part is a sequence's folder, its frames' and its masks'."""
        clips = []
        for folder, frames, masks in parts:
            if clip := footage.clip_at(frames, self.diagnostics) if frames else None:
                (clip,) = self._stated(
                    layout, [replace(clip, name=folder.name, source=folder)], root
                )
                if masks and self.masks:
                    clip = masked(masks, clip, self.diagnostics)
            elif masks and self.masks:
                self.diagnostics.problems.append(f"{masks} has no frames beside it. Add them.")
            clips.append(clip)
        return Found(layout, footage.present([x for x, _, _ in parts], clips, self.diagnostics))

    def _in_visal(self, root: Path) -> Found | None:
        """Read one flat folder of masks, beside the sequences' folders or a folder of those."""
        masks = child(root, "GroundTruth")
        others = [x for x in names.input_folders(root) if x != masks]
        if not (masks and masks.is_dir() and names.files(masks) and others):
            return None
        if frames := child(root, "ViSal") or (None if any(map(names.files, others)) else others[0]):
            clips = footage.clips_in(frames, self.diagnostics)
        else:
            found = [footage.clip_at(x, self.diagnostics) for x in others]
            clips = footage.present(others, found, self.diagnostics)
        clips = self._stated("ViSal", clips, root)
        return Found("ViSal", with_masks(clips, masks, self.diagnostics) if self.masks else clips)

    def _stated(self, layout: str, clips: list[Clip], root: Path) -> list[Clip]:
        file, usual = self.conventions_in(root), benchmarks.usual_conventions
        return [
            replace(x, conventions=file.of(x.name, x.source.name, usual=usual(layout, x.name)))
            for x in clips
        ]
