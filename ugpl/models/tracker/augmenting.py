"""A training sample is a cached view, with references and a prior that fail as real ones do.

The masks to learn from all show the salient object. So that the head follows its references
instead, many samples make something else the object.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ugpl.config.schema import PATCH
from ugpl.models.dino.augmenting import Cached, coverage, crowded
from ugpl.models.guided import warping
from ugpl.models.sampling import Sample

CROWDED, SWAPPED = 0.25, 0.3  # share with objects pasted in, and of those where one is the object
PART, SCENERY, ABSENT = 0.17, 0.05, 0.05  # shares whose object is one of these
BLIND, MISLED = 0.1, 0.3  # shares with no prior, and with a wrong region in it


class Scene(NamedTuple):
    view: Cached
    prior: np.ndarray
    references: list[Cached]  # two masked frames, and the frame before

    def emptied(self) -> "Scene":
        return _masked(self, lambda _, mask: np.zeros_like(mask))


def augmented(random: np.random.Generator, scene: Scene, other: Callable[[], Scene]) -> Sample:
    """Return the step's inputs, for a square of two thirds of the view's side."""
    changes = [_crowded, _part, _scenery, _absent, lambda *_: scene]
    shares = [CROWDED, PART, SCENERY, ABSENT]
    change = changes[random.choice(len(changes), p=[*shares, 1 - sum(shares)])]
    scene = change(random, scene, other)
    view, prior, references = _misled(random, scene) if random.random() < MISLED else scene
    prior = _jittered(random, prior) * np.uint8(random.random() > BLIND)
    if random.integers(2):
        view, prior = view.mirrored(), prior[:, ::-1]
    grid = len(view.tokens)
    cells = -(-2 * grid // 3)
    y, x = random.integers(0, grid - cells + 1, 2)
    square = np.s_[..., PATCH * y : PATCH * (y + cells), PATCH * x : PATCH * (x + cells)]
    tokens = view.tokens[y : y + cells, x : x + cells].reshape(cells**2, -1)
    known = [x for each in references for x in (each.tokens.reshape(grid**2, -1), each.mask[None])]
    return [view.mask[None][square], tokens, view.picture[square], prior[None][square], *known]


def _crowded(random: np.random.Generator, scene: Scene, other: Callable[[], Scene]) -> Scene:
    """Paste in another object, or the object itself from another frame, as a look-alike."""
    view, pasted = scene.view, other()
    swapped = random.random() < SWAPPED
    source = pasted.view if swapped or random.integers(2) else scene.references[0]
    tokens, picture, added = crowded(random, view, source, 1 if swapped else None)
    if swapped and added.any():
        return Scene(Cached(tokens, picture, added, None), added, pasted.references)
    return scene._replace(view=view._replace(tokens=tokens, picture=picture))


def _part(random: np.random.Generator, scene: Scene, _: object) -> Scene:
    """Take a part, such as a horse's rider."""
    region = _region(random, scene.view, scene.view.mask, 2)
    return _masked(scene, lambda view, mask: np.minimum(mask, region(view)))


def _scenery(random: np.random.Generator, scene: Scene, _: object) -> Scene:
    region = _region(random, scene.view, ~scene.view.mask, 4)
    return _masked(scene, lambda view, mask: np.minimum(~mask, region(view)))


def _absent(random: np.random.Generator, scene: Scene, other: Callable[[], Scene]) -> Scene:
    """The object is another scene's, and the prior is what it has left behind."""
    gone, blank = other(), scene.emptied()
    recent = gone.references[2] if random.integers(2) else blank.references[2]
    stale = gone.prior if recent is gone.references[2] else blank.prior
    return Scene(blank.view, stale, [gone.references[0], blank.references[0], recent])


def _misled(random: np.random.Generator, scene: Scene) -> Scene:
    """The label before has lost a part, or taken in some background. The masks know better."""
    view, prior, (*masked, recent) = scene
    loses = random.random() < 0.5
    reach = 1 + 2 * PATCH * int(random.integers(1, 6))
    near = cv2.dilate(view.mask, np.ones((reach, reach), np.uint8))
    region = _region(random, view, view.mask if loses else near & ~view.mask, 4)

    def wrong(of: Cached, mask: np.ndarray) -> np.ndarray:
        return np.minimum(mask, ~region(of)) if loses else np.maximum(mask, region(of) & near)

    if random.random() < 0.7:
        recent = recent._replace(mask=wrong(recent, recent.mask))
    return Scene(view, wrong(view, prior), [*masked, recent])


def _masked(scene: Scene, change: Callable[[Cached, np.ndarray], np.ndarray]) -> Scene:
    view, *references = (
        x._replace(mask=change(x, x.mask)) for x in (scene.view, *scene.references)
    )
    return Scene(view, change(scene.view, scene.prior), references)


def _region(
    random: np.random.Generator, view: Cached, within: np.ndarray, count: int
) -> Callable[[Cached], np.ndarray]:
    """Cluster a view's tokens by k-means, and return what finds one cluster in any view."""

    def meanings(of: Cached) -> np.ndarray:
        return of.tokens[..., -of.tokens.shape[2] // 3 :].astype(np.float32)

    inside = meanings(view)[coverage(within, len(view.tokens)) > 160]
    if len(inside) < 4 * count:
        return lambda of: np.zeros_like(of.mask)
    centres = inside[random.choice(len(inside), count, replace=False)]
    for _ in range(3):
        nearest = np.einsum("nc,kc->nk", inside, centres).argmax(1)
        centres = np.array([inside[nearest == k].sum(0) for k in range(count)])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6

    def region(of: Cached) -> np.ndarray:
        scores = np.einsum("yxc,kc->yxk", meanings(of), centres)
        lead = cv2.resize(scores[..., 0] - scores[..., 1:].max(2), of.mask.shape)
        return np.uint8(255) * ((_fitted(lead, of.picture) if of is view else lead) > 0)

    return region


def _fitted(values: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Move a coarse map's edges to the picture's, by the guided filter (He and others, 2010)."""

    def mean(x: np.ndarray) -> np.ndarray:
        return cv2.blur(x, (PATCH + 1, PATCH + 1))

    guide = picture.mean(0, dtype=np.float32)
    level, value = mean(guide), mean(values)
    slope = (mean(guide * values) - level * value) / (mean(guide * guide) - level**2 + 30)
    return mean(slope) * guide + mean(value - slope * level)


def _jittered(random: np.random.Generator, prior: np.ndarray) -> np.ndarray:
    side, ways = len(prior), np.zeros((*prior.shape, 2), np.float32)
    for cells in (3, 12):
        shifts = random.normal(0, side * np.exp(random.uniform(-7, -3.8)), (cells, cells, 2))
        ways += cv2.resize(shifts.astype("f4"), (side, side), interpolation=cv2.INTER_CUBIC)
    moved = warping.sample(np.ascontiguousarray(prior), ways)
    return cv2.GaussianBlur(moved, (0, 0), random.uniform(0.4, 1.5))
