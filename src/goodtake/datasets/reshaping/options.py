"""The edits that `convert` and `export` can make, as one model of options."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from goodtake.base.errors import RefusedError
from goodtake.datasets.extras.table import EXTRAS, checked_extras
from goodtake.datasets.formats import limits

type AngleUnit = Literal["rad", "deg"]
type ActionForm = Literal["joints", "delta", "pose"]

_LEAST_SIDE_PX = 16
"""The shortest side that a resized picture may have. Some encoders refuse less than one macroblock."""


class Reshaping(BaseModel):
    """The edits to make to every episode that is written. The defaults change nothing."""

    model_config = ConfigDict(frozen=True)

    fps: float | None = None
    """The frame rate to write, if it is to be lower than the source's."""
    cameras: tuple[str, ...] | None = None
    """The cameras to keep, by their new names or their old ones."""
    rename: dict[str, str] = {}
    """New names of cameras, columns, joints and the robot type, by their old names."""
    resize: tuple[int, int] | None = None
    """The width and height of every camera."""
    units: AngleUnit | None = None
    actions: ActionForm | None = None
    extras: tuple[str, ...] = ()
    """The values of `--with`."""
    repair: bool = False

    @property
    def cameras_by_any_name(self) -> tuple[str, ...] | None:
        """The cameras to keep, with the old name of each that is given by its new one."""
        return self.cameras and (
            *self.cameras,
            *(old for old, new in self.rename.items() if new in self.cameras),
        )

    @property
    def edits_joints(self) -> bool:
        """True if an edit has to know what the joints' values mean."""
        return bool(self.units or self.actions or any(EXTRAS[name].column for name in self.extras))

    def as_flags(self) -> list[str]:
        """Return each edit as it is typed on the command line."""
        values = {
            "--lower-fps": self.fps and f"{self.fps:g}",
            "--cameras": None if self.cameras is None else ",".join(self.cameras) or '""',
            "--resize": self.resize and "{}x{}".format(*self.resize),
            "--units": self.units,
            "--actions": self.actions,
            "--with": ",".join(self.extras),
        }
        return [
            *(f"{flag} {value}" for flag, value in values.items() if value),
            *(f"--rename {old}={new}" for old, new in self.rename.items()),
            *["--repair"] * self.repair,
        ]


def parse_size(text: str) -> tuple[int, int]:
    """Return the width and height in a text such as `320x240`."""
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)):
        raise RefusedError(f"{text!r} is not WIDTHxHEIGHT, such as 320x240.")
    size = int(found[1]), int(found[2])
    if not all(_LEAST_SIDE_PX <= side <= limits.IMAGE_SIDE for side in size):
        raise RefusedError(
            f"Each side of {text.strip()} must be from {_LEAST_SIDE_PX} to {limits.IMAGE_SIDE:,} pixels."
        )
    return size


def parse_renames(texts: Iterable[str]) -> dict[str, str]:
    """Return the new names by the old, from texts such as `top=cam_high`. Commas may separate several."""
    renames: dict[str, str] = {}
    for text in texts:
        for pair in text.split(",") if text.count("=") > 1 else [text]:
            old, _, new = (part.strip() for part in pair.partition("="))
            if not old or not new or "=" in new or not new.isprintable():
                raise RefusedError(f"{pair!r} is not OLD=NEW, such as top=cam_high.")
            if renames.setdefault(old, new) != new:
                raise RefusedError(f"{old!r} is renamed to both {renames[old]!r} and {new!r}. Choose one.")
    return renames


def parse_cameras(texts: str | Iterable[str]) -> tuple[str, ...]:
    """Return camera names once each, from a list or from a text with commas."""
    names = texts.split(",") if isinstance(texts, str) else texts
    return tuple(dict.fromkeys(name.strip() for name in names if name.strip()))


def checked_reshaping(
    *,
    lower_fps: float | None = None,
    cameras: str | Iterable[str] | None = None,
    rename: Mapping[str, str] | None = None,
    resize: str | tuple[int, int] | None = None,
    units: str | None = None,
    actions: str | None = None,
    extras: str | Iterable[str] = (),
    repair: bool = False,
) -> Reshaping:
    """Build the options from a Python caller's values, and refuse what the command line would refuse."""
    for value, kind in ((units, AngleUnit), (actions, ActionForm)):
        if value not in (None, *(choices := get_args(kind.__value__))):
            raise RefusedError(f"{value!r} is not one of: {', '.join(choices)}.")
    size = resize if resize is None or isinstance(resize, str) else "x".join(map(str, resize))
    return Reshaping.model_validate(
        {
            "fps": None if lower_fps is None else limits.checked_fps(lower_fps, "lower_fps"),
            "cameras": None if cameras is None else parse_cameras(cameras),
            "rename": parse_renames(f"{old}={new}" for old, new in (rename or {}).items()),
            "resize": None if size is None else parse_size(size),
            "units": units,
            "actions": actions,
            "extras": checked_extras(extras),
            "repair": repair,
        }
    )
