import numpy as np
import pytest

from goodtake.campaigns.drafting import draft_campaign_file
from goodtake.episodes.manifest import read_manifest
from goodtake.rigs.cell import Cell
from goodtake.shifts.assignment import assign
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.randomise_section import RandomiseSection
from goodtake.sim.randomising import draw
from goodtake.sim.rig import SimRig
from testbed.catalogue import staffed_workspace


@pytest.fixture
def create(tmp_path, goodtake):
    def edited(*changes):
        draft_campaign_file(path := tmp_path / "bowl.toml", "sim-l1")
        text, table = path.read_text().split("# [randomise]")
        text += "[randomise]" + table.replace("\n# ", "\n")
        path.write_text(text.replace(*changes) if changes else text)
        return goodtake("campaign", "create", path, "--workspace", tmp_path)

    with staffed_workspace(tmp_path) as edited.workspace:
        yield edited


def test_each_take_gets_its_own_physics_and_keeps_what_was_drawn(create):
    assert create().status == 0
    workspace, rig, masses = create.workspace, SimRig(cameras=False), set()
    with open_shift(workspace, assign(workspace, "bowl", "lead-1"), rig) as shift:
        for outcome in scripted_takes(shift, 2):
            drawn = read_manifest(workspace.episode_folder(outcome.take.id)).provenance.randomised
            model = rig.arms().world.model
            assert len(drawn) == 7
            assert model.body("object").mass[0] == pytest.approx(0.06 * drawn["mass_scale"])
            assert drawn["friction"] in model.geom_friction[:, 0]
            masses.add(drawn["mass_scale"])
    assert len(masses) == 2
    assert all(0.5 <= mass <= 2 for mass in masses)


@pytest.mark.parametrize("table", [{"lighting": (0.5, 0.6)}, {"colours": 0.4}, {"camera_cm": 4}])
def test_pictures_change_and_the_next_scene_is_usual_again(table):
    rig, pictures = SimRig(cameras={"head": (64, 48)}), []
    for drawn in ({}, draw(RandomiseSection(**table), 1), {}):
        rig.set_scene(Cell({}), 0, drawn)
        for _ in range(20):
            rig.step()
        *_, last = iter(lambda: rig.cameras()[0].read(0), None)
        pictures.append(last.rgb.astype(float))
    assert np.abs(pictures[1] - pictures[0]).mean() > 8 > 2 > np.abs(pictures[2] - pictures[0]).mean()


@pytest.mark.parametrize(
    ("typed", "mistake", "said"),
    [
        ("[35, 20]", "[45, 20]", "far-left, at [45, 20] cm, is out of the simulated arms' reach"),
        ("mass = [0.5, 2]", "mass = [2, 0.5]", "give the lowest factor"),
        ('simulation = "l1"', "", "only the simulated rig can randomise"),
    ],
)
def test_what_the_simulator_cannot_do_is_refused_at_once(create, typed, mistake, said):
    outcome = create(typed, mistake)
    assert outcome.status == 2
    assert said in outcome.err
