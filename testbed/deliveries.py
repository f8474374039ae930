"""Small sealed episodes with numbered pictures, taken through gate 3 and ready to deliver."""

import json
import uuid
from dataclasses import replace

from goodtake.campaigns.registration import register
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.manifest import Provenance, write_manifest
from goodtake.episodes.sealed import store_episode
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.episodes import make_episode
from testbed.reviewing import close_lot, judge, review_all

TASK = "Put the object in the tray."


def seal(
    workspace, episode, campaign="cubes", operator="junior-1", cell=None, task=TASK, ending=None, **more
):
    origin = Provenance(campaign=campaign, task=task, operator=operator, cell=cell or {}, **more)
    manifest = store_episode(replace(episode, task=task), origin, workspace.local_folder(str(uuid.uuid4())))
    if ending:
        folder = workspace.local_folder(manifest.id)
        manifest = write_manifest(folder, manifest.model_copy(update={"ending": ending}))
    with workspace.writing() as tx:
        return register(tx, manifest).id


def accept(workspace, ids, campaign="cubes", **gates):
    judge(workspace, ids, **gates)
    close_lot(workspace, campaign)
    review_all(workspace, campaign)
    return ids


def accepted_takes(workspace, indices, campaign="cubes", cell=None, **episode):
    ids = [seal(workspace, make_episode(index, **episode), campaign, cell=cell) for index in indices]
    return accept(workspace, ids, campaign)


def small_delivery(root, episodes=3, order=None, **episode):
    with staffed_workspace(root / "workspace") as workspace:
        add_campaign(workspace)
        accepted_takes(workspace, range(episodes), **episode)
        return deliver(workspace, DeliveryOrder(campaigns=("cubes",), **order or {}), root / "delivery").path


def manifest_in(delivery):
    return json.loads((delivery / "delivery.json").read_text())
