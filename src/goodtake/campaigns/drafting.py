"""Writes a first campaign file from one of the built-in task templates, for `goodtake campaign new`."""

import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import GoodtakeError
from goodtake.catalog.names import clean_name


@dataclass(frozen=True)
class _TaskTemplate:
    level: str
    usual_targets: tuple[int, int]
    length_s: tuple[int, int]
    instruction: str
    steps: tuple[str, ...]
    success: str
    objects: tuple[str, ...]


_TASK_TEMPLATES = {
    "pick-place": _TaskTemplate(
        "L1", (100, 200), (4, 30),
        "Pick up the {object} and place it in the tray.",
        ("Reach the {object}", "Grasp and lift it", "Place it in the tray", "Return to the start pose"),
        "The {object} rests in the tray, and was not dropped on the way.",
        ("cube", "ball", "cup"),
    ),
    "pouring": _TaskTemplate(
        "L2", (150, 300), (8, 45),
        "Hold the bowl and pour the contents of the {object} into it.",
        ("Hold the bowl", "Grasp the {object}", "Pour", "Set the {object} down"),
        "The contents are in the bowl, nothing is spilt, and the {object} stands upright.",
        ("mug", "bottle", "jug"),
    ),
    "peg-insertion": _TaskTemplate(
        "L3", (200, 400), (8, 45),
        "Hold the socket and insert the {object} into it.",
        ("Hold the socket", "Grasp the {object}", "Align it with the hole", "Push it home"),
        "The {object} is fully seated and stays there when released.",
        ("round peg", "square peg"),
    ),
    "cloth": _TaskTemplate(
        "L2", (300, 600), (15, 120),
        "Fold the {object} in half twice.",
        ("Flatten the {object}", "Fold it in half", "Fold it in half again", "Smooth it down"),
        "The {object} lies in quarters, with its corners within 3 cm of each other.",
        ("hand towel", "tea towel", "napkin", "face cloth"),
    ),
    "cable-routing": _TaskTemplate(
        "L3", (400, 800), (15, 120),
        "Route the {object} through both clips.",
        ("Grasp the {object}", "Press it into the first clip", "Press it into the second clip", "Let go"),
        "The {object} lies in both clips and stays there when released.",
        ("network cable", "mains cable", "USB cable"),
    ),
    "tool-use": _TaskTemplate(
        "L3", (500, 1000), (10, 90),
        "Sweep the scraps into the dustpan with the {object}.",
        ("Hold the dustpan", "Grasp the {object}", "Sweep the scraps in", "Put the {object} down"),
        "All the scraps are in the dustpan.",
        ("hand brush", "paint brush", "scraper"),
    ),
}  # fmt: skip
TEMPLATES = ("sim-l1", "sim-l2", "sim-l3", *_TASK_TEMPLATES)


def template_text(template: str, name: str) -> str:
    """Return the TOML text of a template, with the campaign's name filled in."""
    if template not in TEMPLATES:
        raise GoodtakeError(f"There is no template '{template}'. There are: {', '.join(TEMPLATES)}.")
    folder = files("goodtake.campaigns") / "templates"
    if draft := _TASK_TEMPLATES.get(template):
        text = (
            (folder / "real-task.toml.in")
            .read_text(encoding="utf-8")
            .format(
                **{field: json.dumps(value) for field, value in vars(draft).items()},
                fewest=draft.usual_targets[0],
                most=draft.usual_targets[1],
                template=template,
            )
        )
    else:
        text = (folder / f"{template}.toml").read_text(encoding="utf-8")
    return text.replace('"NAME_HERE"', json.dumps(clean_name(name, "campaign"), ensure_ascii=False))


def draft_campaign_file(path: Path, template: str) -> None:
    """Write a template to a new file, and name the campaign after the file."""
    text = template_text(template, path.stem)
    if path.exists():
        raise GoodtakeError(f"{path} already exists, and is never overwritten. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
