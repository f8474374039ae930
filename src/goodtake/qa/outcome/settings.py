"""The `[outcome]` table of a settings file, which says whether the outcome is estimated, and with what."""

from pathlib import Path

from goodtake.base.toml_file import Section, read_toml
from goodtake.qa.classifier.backbone_files import Backbone, choose_backbone

TABLE = "outcome"


class OutcomeSettings(Section):
    """The settings that switch the success-or-failure estimate on, and choose its pretrained model."""

    enabled: bool = True
    vision: bool | str = False
    """True adds the default backbone. Text is a timm model's name, or a folder relative to the file."""


def read_outcome_settings(path: Path) -> OutcomeSettings:
    """Return a settings file's `[outcome]` table."""
    return read_toml(path, OutcomeSettings, TABLE)


def configured_backbone(path: Path) -> Backbone | None:
    """Return the backbone that a settings file asks for, if any."""
    settings = read_outcome_settings(path)
    return choose_backbone(settings.enabled and settings.vision, path.parent)
