"""Finds the delivery that a LeRobot checkpoint was trained on, and what its edits mean for a trial.

A datasheet's training commands name their dataset `local/CAMPAIGN-vN`, and lerobot saves that name with the
checkpoint. Versions are counted for each customer, so a name can fit more than one delivery.
"""

import json
import math
from pathlib import Path

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.slugs import delivery_slug
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import delivery_contents, list_deliveries
from goodtake.catalog.events import EventKind, list_events
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.episodes.joint_robot import UNITS_PER_RAD
from goodtake.rigs.interface import RigInfo


def delivered_edits(tx: Transaction, source: str) -> dict[str, Reshaping]:
    """Return the edits of the deliveries that a policy may have been trained on, by the delivery's path.

    It is empty for a policy that is no checkpoint, or whose dataset was not one of this workspace's.
    """
    if (dataset := _dataset_name(Path(source) / "train_config.json")) is None:
        return {}
    deliveries = {row.id: row for row in list_deliveries(tx) if row.published}
    fitting = {
        delivery_id
        for delivery_id, campaign, *_ in delivery_contents(tx)
        if delivery_id in deliveries and delivery_slug(campaign, deliveries[delivery_id].version) == dataset
    }
    return {
        deliveries[event.detail["delivery"]].path: Reshaping.model_validate(event.detail["choices"])
        for event in list_events(tx, EventKind.DELIVERY_CHOICES)
        if event.detail["delivery"] in fitting
    }


def delivered_sizes(tx: Transaction, source: str) -> set[tuple[int, int]]:
    """Return each (width, height) to which the pictures of a policy's training data may have been resized."""
    return {edits.resize for edits in delivered_edits(tx, source).values() if edits.resize}


def require_actions_fit_rig(tx: Transaction, source: str, rig: RigInfo) -> None:
    """Refuse a checkpoint whose training data had another rate, unit or form of action than the rig takes."""
    for path, edits in delivered_edits(tx, source).items():
        if danger := _danger(edits, rig):
            raise RefusedError(
                f"The checkpoint {source} names the delivery {path} as its training data, and that was made "
                f"with {danger}. Train on a delivery without that option, or wrap the checkpoint in a "
                "FILE.py:NAME policy that returns one joint position a frame, in the rig's units."
            )


def _danger(edits: Reshaping, rig: RigInfo) -> str | None:
    """Return the option that makes a policy's actions unfit for a rig, and what the arms would do."""
    if edits.actions in ("delta", "pose"):
        return f"--actions {edits.actions}, so its actions would be mistaken for joint positions"
    if edits.fps and edits.fps != rig.fps:
        return f"--fps {edits.fps:g}, so the arms would move at {rig.fps / edits.fps:.3g} times its speed"
    own_per_rad = rig.embodiment.joints[0].lerobot_per_rad
    if edits.units and not math.isclose(UNITS_PER_RAD[edits.units], abs(own_per_rad)):
        return f"--units {edits.units}, so its angles would be read in the wrong unit"
    return None


def _dataset_name(train_config: Path) -> str | None:
    if not train_config.is_file():
        return None
    try:
        return str(json.loads(train_config.read_bytes())["dataset"]["repo_id"]).rpartition("/")[2]
    except (ValueError, LookupError, TypeError) as error:
        raise GoodtakeError(
            f"{train_config} does not say which dataset was trained on. Copy the checkpoint again."
        ) from error
