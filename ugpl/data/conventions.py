"""In `ugpl.yaml` a dataset says how to read what could be read in several ways."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ugpl.data.diagnostics import Diagnostics
from ugpl.data.names import child, folded
from ugpl.errors import UgplError
from ugpl.system.yaml_files import read_yaml

FILE_NAMES = ("ugpl.yaml", "ugpl.yml", "ugpl.yaml.txt")  # Notepad adds the last ending

Answers = Mapping[str, str]  # for each thing that the user may mean, the value that says it


class Numbering(NamedTuple):
    """The mask numbered `first` is of the first frame, and the next is `step` frames later."""

    first: int = 0
    step: int = 1
    as_named: bool = False  # the names are right as they stand

    def position(self, number: int) -> int:
        return (number - self.first) * self.step

    def number(self, position: int) -> int | None:
        return None if position % self.step else self.first + position // self.step


class Foreground(NamedTuple):
    """This says which pixels of a mask are the object."""

    rule: str  # white, black, transparent, grey, above, only or not
    values: tuple[str, ...] = ()  # levels or indices in decimal, and colours as six hex digits


def _numbering(text: str) -> Numbering | None:
    if text == "as named":
        return Numbering(as_named=True)
    found = re.fullmatch(r"(?:from )?(\d{1,9})(?: every ([1-9]\d{0,8}))?", text)
    return Numbering(int(found[1]), int(found[2] or 1)) if found else None


def _foreground(text: str) -> Foreground | None:
    if (word := text.replace("gray", "grey")) in ("white", "black", "transparent", "grey"):
        return Foreground(word)
    if found := re.fullmatch(r"above (\d{1,3})", text):
        return Foreground("above", (found[1],))
    found = re.fullmatch(r"(only|not)((?: (?:[0-9a-f]{6}|\d{1,5}))+)", text.replace("#", ""))
    return Foreground(found[1], tuple(found[2].split())) if found else None


def _one_of(*words: str) -> Callable[[str], str | None]:
    return lambda text: text if text in words else None


# Each setting's parser, and the values that it takes.
SETTINGS: dict[str, tuple[Callable[[str], Any], str]] = {
    "numbering": (_numbering, "`as named`, `from 1` or `from 1 every 10`"),
    "frame_number": (
        lambda text: int(text) if re.fullmatch(r"[1-9]\d?", text) else None,
        "1 for a name's first number, 2 for its second, and so on",
    ),
    "blank": (_one_of("empty", "undrawn"), "`empty` or `undrawn`"),
    "missing_objects": (_one_of("absent"), "`absent`"),
    "object": (
        _foreground,
        "`white`, `black`, `transparent`, `grey`, `above 40`, `only 1 2`, `only ff0000` or `not 0`",
    ),
}


@dataclass(frozen=True)
class Conventions:
    """This is what is stated for one clip. A setting that is None is not stated."""

    numbering: Numbering | None = None
    frame_number: int | None = None  # which of a name's numbers is the frame's, from 1
    blank: str | None = None
    missing_objects: str | None = None
    object: Foreground | None = None
    published: bool = False  # a benchmark's own masks, whose oddities need no statement
    spare_masks: bool = False  # a benchmark's sequence that has a mask without a frame
    file: Path | None = field(default=None, compare=False)  # where more can be stated
    clip: str = field(default="", compare=False)

    @property
    def renumbers(self) -> bool:
        """Say whether a mask's number is not its frame's."""
        return self.numbering not in (None, Numbering(), Numbering(as_named=True))

    def question(self, setting: str, answers: Answers) -> str:
        """Return the sentences of a refusal that show the line to write for each answer."""
        if not (self.file and answers):
            return ""
        key = f"{self.clip}/{setting}" if self.clip else setting
        # YAML quotes a clip's name where it must.
        key = yaml.safe_dump({key: 0}, allow_unicode=True, width=sys.maxsize)[:-4]
        lines = "; ".join(f"`{key}: {value}` if {meant}" for meant, value in answers.items())
        scope = " Without the clip's name, a line holds for all clips." * bool(self.clip)
        return f" To say what you mean, put a line in {self.file}: {lines}.{scope}"


NO_CONVENTIONS = Conventions()


class ConventionsFile:
    """It reads the first of these folders that has the file. Lines are `[clip/]setting: value`."""

    def __init__(self, *folders: Path) -> None:
        found = list(dict.fromkeys(filter(None, (child(x, *FILE_NAMES) for x in folders))))
        if len(found) > 1:
            raise UgplError(f"There are both {found[0]} and {found[1]}. Keep one.")
        self.path = found[0] if found else folders[0] / FILE_NAMES[0]
        self.stated: dict[str, dict[str, Any]] = {}
        for key, text in _lines(self.path) if found else ():
            self._add(key, text)

    def of(self, *clip_names: str, usual: Mapping[str, Any] | None = None) -> Conventions:
        """Return the conventions of a clip with these names. `usual` has what its layout means."""
        settings = dict(usual or {})
        for name in ("", *clip_names):
            settings |= self.stated.get(folded(name).strip(), {})
        return Conventions(**settings, file=self.path, clip=clip_names[0] if clip_names else "")

    def require_clips(self, names: Iterable[str], diagnostics: Diagnostics) -> None:
        for unknown in sorted(self.stated.keys() - {"", *(folded(name).strip() for name in names)}):
            diagnostics.problems.append(
                f"{self.path}: no clip is named {unknown!r}. Mend that line."
            )

    def _add(self, key: str, text: str) -> None:
        clip, _, setting = folded(key).replace("\\", "/").rpartition("/")
        if (setting := re.sub("[ -]", "_", setting.strip())) not in SETTINGS:
            raise UgplError(
                f"{self.path} has the unknown setting {key!r}. Write `setting: value` or "
                f"`clip/setting: value`, with one of: {', '.join(SETTINGS)}."
            )
        parse, values = SETTINGS[setting]
        if (value := parse(" ".join(text.lower().replace(",", " ").split()))) is None:
            raise UgplError(f"{self.path}: {key} cannot be {text!r}. Write {values}.")
        if self.stated.setdefault(clip.strip(), {}).setdefault(setting, value) != value:
            raise UgplError(f"{self.path}: {key} is set twice. Keep one.")


def _lines(path: Path) -> list[tuple[str, str]]:
    """A clip's settings may also be indented under its name."""
    tree = read_yaml(path) or {}
    if not isinstance(tree, dict):
        raise UgplError(f"{path} must hold `setting: value` lines, with a space after the colon.")
    return [
        (f"{key}/{inner}" if inner else str(key), str(text or ""))
        for key, value in tree.items()
        for inner, text in (value.items() if isinstance(value, dict) else [("", value)])
    ]
