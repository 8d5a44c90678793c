"""This module scores methods' folders. It decides which frames count, and finds their files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ugpl.data import layouts, names, pairing, stills, video
from ugpl.data.clips import Clip, distinct
from ugpl.data.conventions import ConventionsFile
from ugpl.data.diagnostics import Diagnostics, strictly
from ugpl.data.images import read_picture
from ugpl.data.labels import Labels, as_maps, past_the_end
from ugpl.data.mask_folders import unmergeable, with_masks_in
from ugpl.data.masks import Mask
from ugpl.data.review import Sketch, review, review_numbering
from ugpl.data.splits import Dataset
from ugpl.errors import UgplError, some
from ugpl.evaluation.protocol import score, scored_masks, with_any_masks
from ugpl.evaluation.scores import Scores
from ugpl.formats import run_record
from ugpl.formats.manifest import Entry
from ugpl.formats.run_record import read_record
from ugpl.system.console import say
from ugpl.system.threads import prefetch


class Output(NamedTuple):
    """These are one method's files for one clip."""

    folder: Path
    files: Mapping[int, Mask]
    entry: Entry | None  # if ugpl wrote them


MethodOutputs = dict[str, Output]  # by clip


def score_methods(
    folders: Mapping[str, Path], truths: Sequence[Path], split: str | None, every: int
) -> dict[str, Scores]:
    """All methods are scored on the same frames."""
    layouts.require_distinct_names(truths)
    roots = {name: _maps_of_run(folder, every) for name, folder in folders.items()}
    with strictly(listed_by_check=False) as diagnostics:
        clips: list[Clip] = []
        for truth in truths:
            if read_record(truth):
                _require_not_maps(truth, truth.glob("maps/*/"))
            dataset = layouts.find_truth(truth, diagnostics)
            _require_not_maps(truth, {x.path.parent for c in dataset.all for x in c.masks.values()})
            clips += _chosen(dataset, next(iter(roots.values())), split, every)
        clips = [_reviewed(clip, diagnostics) for clip in distinct(clips)]
        methods = {name: _outputs(root, clips, diagnostics) for name, root in roots.items()}
        clips = _scored(clips, list(methods.values()), every)
        for truth in truths:
            if not any(clip.dataset == layouts.dataset_name(truth) for clip in clips):
                raise UgplError(
                    f"{truth} has too few masks to score any sequence: those that a labeler was "
                    "given do not count. Add some, or withhold some with `ugpl label --every N`."
                )
        maps = {name: _maps(method, clips, diagnostics) for name, method in methods.items()}
    return {
        name: score(maps[name], clips, [x for x, out in method.items() if _trained_on(out)])
        for name, method in methods.items()
    }


def _require_not_maps(truth: Path, folders: Iterable[Path]) -> None:
    """A truth is cut at one threshold, so maps that are nearly the same would score badly."""
    entries_in = cache(run_record.entries_in)
    for folder in map(Path.resolve, folders):
        if (entry := entries_in(folder.parent).get(folder.name)) and entry.kind == "maps":
            raise UgplError(
                f"{truth} holds ugpl's own maps, which are no truth. "
                "To see how far two folders of maps differ, run `ugpl compare A B`."
            )


def _maps_of_run(folder: Path, every: int) -> Path:
    """A run stands for its maps, or for its labels with --every or if it has no maps."""
    if not ((record := read_record(folder)) and record.command == "train"):
        return folder
    return folder / ("maps" if every == 1 and (folder / "maps").is_dir() else "labels")


def _chosen(dataset: Dataset, root: Path, split: str | None, every: int) -> list[Clip]:
    labelled = {name for name, x in run_record.entries_in(root).items() if x.kind == "labels"}
    own = [x for x in dataset.all if {x.name, f"{x.dataset}-{x.name}"} & labelled]
    return own if own and not split else dataset.split(split or ("train" if every > 1 else "val"))


def _reviewed(clip: Clip, diagnostics: Diagnostics) -> Clip:
    """Make the checks that training makes on masks, without decoding any frame."""
    if clip.objects:
        diagnostics.problems.append(unmergeable(clip, "for scoring"))
    if clip.masks and (clip.files or clip.source.is_file()):
        clip = replace(clip, length=len(clip.files) or video.count_frames(clip.source))
        diagnostics.problems += review_numbering(clip)
    with diagnostics.collecting():
        sketches = prefetch(lambda mask: Sketch.of(mask.decode()), clip.masks.values())
        diagnostics.problems += review(
            clip, dict(zip(clip.masks, sketches, strict=True)), scoring=True
        )
    return clip


def _outputs(root: Path, clips: list[Clip], diagnostics: Diagnostics) -> MethodOutputs:
    """Still images' maps may lie in `root` itself."""
    folders, file, found = pairing.folders_of(root, clips), ConventionsFile(root), {}
    entries_in = cache(run_record.entries_in)
    for clip in clips:
        folder = folders.get(clip.name) or root / clip.name
        if clip.stills:
            places = (*stills.IMAGE_FOLDERS, clip.name, clip.dataset)
            folder = names.first_child(root, *places) or root
        entry = entries_in(folder.resolve().parent).get(folder.resolve().name)
        bare = replace(clip, masks={}, conventions=file.of(clip.name))
        if not folder.is_dir():
            files: Mapping[int, Mask] = {}
        elif (loose := names.files(folder)) and not bare.conventions.frame_number:
            paired = pairing.pair(loose, bare, diagnostics, bare.conventions)[0]
            files = {index: Mask((path,), bare.conventions) for index, path in paired.items()}
        else:
            files = {} if clip.stills else with_masks_in(folder, bare, diagnostics).masks
        if not clip.files and 0 not in files and (last := files.get(clip.length)):
            diagnostics.problems.append(past_the_end(last.path, bare))
        found[clip.name] = Output(folder, files, entry)
    return found


def _scored(clips: list[Clip], methods: list[MethodOutputs], every: int) -> list[Clip]:
    """Maps are scored on all masks but a sequence's ends, and labels on all that were not given."""
    if every > 1:
        clips = [clip.withheld(every) for clip in clips]
    elif not any(x.entry and x.entry.kind == "labels" for m in methods for x in m.values()):
        return scored_masks(clips)
    given = [{i for m in methods for i in _given(m[clip.name], clip, every)} for clip in clips]
    if count := sum(map(len, given)):
        say(f"{count} masks that the labeler was given are left out.")
    return with_any_masks([clip.without_masks(x) for clip, x in zip(clips, given, strict=True)])


def _given(output: Output, clip: Clip, every: int) -> list[int]:
    files = {index: x.path for index, x in output.files.items() if index in clip.masks}
    if not output.entry:
        return []
    if output.entry.given is not None:
        given = set(output.entry.given)
        return [index for index, path in files.items() if path.stem in given]

    def is_copied(index: int) -> bool:
        """Two blank pictures prove nothing, so --every decides those."""
        mask = clip.masks[index].read()
        same = np.array_equal(read_picture(files[index], "L"), mask)
        return same and (every == 1 or bool(mask.any()))

    return list(filter(is_copied, files))


def _maps(method: MethodOutputs, clips: list[Clip], diagnostics: Diagnostics) -> dict[str, Labels]:
    found = {}
    for clip in clips:
        folder, files, entry = method[clip.name]
        if missing := [clip.map_name(index) for index in clip.masks if index not in files]:
            diagnostics.problems.append(
                f"{folder} lacks the maps {some(missing)}. Write them, or choose another --split."
            )
        scored = {index: files[index] for index in clip.masks if index in files}
        found[clip.name] = Labels(scored, soft=True) if entry else as_maps(scored)
    return found


def _trained_on(output: Output) -> bool:
    return bool(output.entry and output.entry.trained_on)
