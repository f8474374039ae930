"""What a training set holds according to the simulator, and what it cost to record."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.policies.protocol import PRICES, SETTING_S
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.operators import get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.manifest import read_manifest
from testbed.tracked_campaigns import log_of


def tally(
    workspace: Workspace,
    spec: CampaignFile,
    folders: Sequence[Path],
    kept: Sequence[str],
    reviewed: Sequence[str] = (),
) -> dict[str, float]:
    """Price the takes in these folders, and count the faults of those that were `kept` for training."""
    counts = defaultdict[str, float](float)
    for folder in folders:
        manifest, log = read_manifest(folder), log_of(workspace, folder.name)
        duration_s = manifest.rows / manifest.fps
        work_s = duration_s + SETTING_S * len(log.scenes)
        with workspace.reading() as tx:
            wages = get_operator(tx, manifest.provenance.operator).hourly_rate * work_s / 3600
        counts["work_s"] += work_s
        counts["cost"] += PRICES.price(work_s=work_s, unrated_s=0, wages=wages)
        counts["review_s"] += duration_s * reviewed.count(folder.name)
        is_wrong_scene = log.scenes[-1] != spec.cell(manifest.provenance.cell)
        if folder.name not in kept:
            counts["good_lost"] += log.truth.good and not is_wrong_scene
        else:
            counts["kept"] += 1
            counts["failed"] += not log.truth.succeeded
            counts["clumsy"] += log.truth.succeeded and not log.truth.good
            counts["wrong_scene"] += is_wrong_scene
    return {"takes": len(folders), "reviews": len(reviewed), **counts}
