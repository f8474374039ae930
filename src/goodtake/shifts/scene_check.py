"""Checks before each take that the table is set as its cell asks, with the rig's calibrated fixed camera."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.campaigns.campaign import Campaign
from goodtake.catalog.episodes import EpisodeStatus, list_episodes
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.video import Image
from goodtake.qa.checks.peers import MOST_PEERS
from goodtake.qa.checks.scene_mismatch import SCENE_MISMATCH
from goodtake.qa.checks.settings import read_one_check
from goodtake.rigs.calibration import read_calibration
from goodtake.rigs.interface import Rig
from goodtake.rigs.setup.table import load_table_camera, table_command
from goodtake.shifts.workspace_rigs import calibration_folder
from goodtake.tabletop.comparison import SceneComparison, compare
from goodtake.tabletop.peer_scenes import PeerScene, PeerScenes
from goodtake.tabletop.reading import TableReading
from goodtake.tabletop.start_scene import StartScene, parse_start_scene
from goodtake.tabletop.table_camera import TableCamera


def find_table_camera(
    workspace: Workspace, rig: Rig, campaign: Campaign, notify: Callable[[str], None]
) -> TableCamera | None:
    """Return a rig's camera that checks scenes. Without one, tell an operator whose campaign has marks."""
    folder, why = calibration_folder(workspace.root, rig.info.name), "The table is not calibrated."
    try:
        if camera := load_table_camera(rig, folder, read_calibration(folder)):
            return camera
    except GoodtakeError as error:
        why = str(error)
    if campaign.recordable().positions_cm and not rig.info.simulated:
        notify(f"{why} Scenes are not checked until `{table_command(rig.info.name)}` is run.")
    return None


class SceneChecker:
    """Compares a picture of the table with a cell, and with the rig's latest takes of the campaign.

    It has the limits of gate 1's `scene_mismatch`, and is switched off with that check.
    """

    def __init__(self, workspace: Workspace, rig_name: str) -> None:
        self._workspace, self._rig_name = workspace, rig_name
        self._check = read_one_check(workspace.root / SETTINGS, SCENE_MISMATCH)
        self._sealed: dict[str, StartScene | None] = {}
        self._peers = PeerScenes(())

    @property
    def is_enabled(self) -> bool:
        return self._check.enabled

    @property
    def off_mark_cm(self) -> float:
        """How far from its mark an object may be."""
        return self._check.limits["off_mark_cm"]

    def read_peers(self, campaign: Campaign) -> None:
        """Read what the other takes showed. Call it while the scene is being set, so that `look` is quick."""

        def read(workspace: Workspace) -> list[tuple[str, dict[str, str]]]:
            with workspace.reading() as tx:
                rows = list_episodes(
                    tx, campaign_id=campaign.id, rig=self._rig_name, candidates=True, last=MOST_PEERS
                )
            return [(row.id, row.cell) for row in rows if row.status is not EpisodeStatus.REJECTED]

        cells = dict(self._workspace.at_rig(read))
        self._sealed = {key: self._sealed[key] if key in self._sealed else self._scene(key) for key in cells}
        self._peers = PeerScenes(
            PeerScene(key, cells[key], scene.reading, scene.grid)
            for key, scene in self._sealed.items()
            if scene
        )

    def look(
        self, camera: TableCamera, rgb: Image, campaign: Campaign, cell: Mapping[str, str]
    ) -> StartScene:
        """Measure a picture. The result's `overridden` holds what the operator should mend."""
        reading = camera.read(rgb)
        result = self.compare(reading, campaign, cell)
        return StartScene.of(camera.plane.camera, reading, campaign.recordable().scene_grid, result)

    def compare(self, reading: TableReading, campaign: Campaign, cell: Mapping[str, str]) -> SceneComparison:
        """Compare what was measured on the table with a cell, and with the takes that `read_peers` read."""
        take = PeerScene("", cell, reading, campaign.recordable().scene_grid)
        return compare(take, self._peers, self.off_mark_cm, self._check.limits["turned_deg"])

    def _scene(self, episode_id: str) -> StartScene | None:
        with suppress(DamagedError):  # Its files have left this rig. It is then no peer.
            return parse_start_scene(read_manifest(self._workspace.local_folder(episode_id)).provenance.scene)
        return None
