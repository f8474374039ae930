"""A template's filled text reaches the operator, the recording, the reviewer and the policy."""

from goodtake.catalog.operators import get_operator
from goodtake.episodes.manifest import read_manifest
from goodtake.evaluate.evaluations import plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import run_unattended
from goodtake.review.episode_view import view_of
from goodtake.sim.rig import SimRig
from testbed.catalogue import add_campaign
from tests.support.shifts import at_the_rig, bench, start_take, takes, verdict

TASK = {"instruction": "Lift the {object}", "steps": ["Reach the {object}"], "success": "The {object} is up"}


async def test_the_operator_the_recording_and_the_reviewer_get_the_cells_words(workspace):
    add_campaign(workspace, "worded", task=TASK, grid={"object": ["[b]{object} mug"]})
    async with at_the_rig(workspace, bench(), "worded") as ui:
        await ui.until("Lift the [b]{object} mug")
        await start_take(ui)
        assert ui.screen.banner.content.headline == "Reach the [b]{object} mug"
        await ui.press("c")
        await verdict(ui)
    [take] = takes(workspace)
    sealed = read_manifest(workspace.local_folder(take.id))
    assert (take.task, sealed.subtasks[0].text) == ("Lift the [b]{object} mug", "Reach the [b]{object} mug")
    with workspace.reading() as tx:
        assert view_of(workspace, tx, take, get_operator(tx, "lead-1")).success == "The [b]{object} mug is up"


def test_a_policy_is_told_each_trials_own_instruction(workspace):
    task = TASK | {"simulation": "l1", "length_s": (0, 0.3)}
    add_campaign(workspace, "worded", task=task, grid={"object": ["red cube", "green can"]})
    plan_evaluation(
        workspace, "first", "worded", ["p:one"], "sim", TrialDesign(trials=2, per_object=0, warm_ups=0)
    )
    told = set()

    def policy(observation):
        told.add(observation["task"])
        return observation["observation.state"]

    run_unattended(workspace, "first", "lead-1", rig=SimRig(cameras=False), policies={"p:one": policy})
    sealed = [read_manifest(workspace.local_folder(take.id)).provenance for take in takes(workspace)]
    assert [each.task for each in sealed] == [f"Lift the {each.cell['object']}" for each in sealed]
    assert told == {each.task for each in sealed} == {"Lift the red cube", "Lift the green can"}
