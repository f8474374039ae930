"""The unattended demo on several simulated rigs."""

from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.demo import unattended
from testbed.servers import wait_until


def test_two_rigs_share_the_takes_and_the_lead_knows_the_truth_of_each(tmp_path, monkeypatch):
    monkeypatch.setattr(unattended, "_LEAST_TAKES_A_RIG", 1)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)

    def takes():
        with workspace.reading() as tx:
            return list_episodes(tx)

    def let_the_other_rig_go_on(stage, done, total):
        if stage == "Recording" and done:
            wait_until(lambda: len(takes()) == 2, "the other rig recorded")

    with Workspace.create(tmp_path) as workspace:
        result = unattended.run_demo(workspace, 2, let_the_other_rig_go_on)
        assert len({take.cell_id for take in takes()}) == 2 and "sim-2" in {take.rig for take in takes()}
        assert set(result.truths) == {take.id for take in takes()}
    assert result.forecast.accepted + result.forecast.rejected == 2 and result.reviewed
