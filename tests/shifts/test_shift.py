import pytest

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import create_campaign, read_campaign_file
from goodtake.campaigns.drafting import draft_campaign_file
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.catalog.episodes import EpisodeStatus, list_episodes
from goodtake.catalog.events import EventKind, list_events
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending, EpisodeKind
from goodtake.episodes.manifest import damaged_files
from goodtake.episodes.sealed import open_episode
from goodtake.qa.findings import Verdict
from goodtake.review.qa_run import run_qa
from goodtake.shifts.assignment import assign
from goodtake.shifts.sealed_takes import change_ending
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.rig import SimRig
from testbed.catalogue import add_campaign, staffed_workspace


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path) as workspace:
        for template in ("sim-l1", "sim-l2", "sim-l3"):
            draft_campaign_file(path := tmp_path / f"{template}.toml", template)
            with workspace.writing() as tx:
                create_campaign(tx, read_campaign_file(path))
        yield workspace


def shift_of(workspace, operator="lead-1", **options):
    return open_shift(workspace, assign(workspace, "sim-l1", operator, **options), SimRig(cameras=False))


def begin(shift):
    scene = shift.next_scene()
    shift.engage()
    shift.start()
    return scene


def takes(workspace):
    with workspace.reading() as tx:
        return list_episodes(tx)


@pytest.mark.parametrize(
    ("operator", "allowed"),
    [
        ("junior-1", ["sim-l1"]),
        ("senior-1", ["sim-l1", "sim-l2"]),
        ("lead-1", ["sim-l1", "sim-l2", "sim-l3"]),
    ],
)
def test_tiers_hold_and_anyone_may_practise(workspace, operator, allowed):
    for campaign in ("sim-l1", "sim-l2", "sim-l3"):
        assert assign(workspace, campaign, operator, EpisodeKind.PRACTICE).kind is EpisodeKind.PRACTICE
        if campaign in allowed:
            assert assign(workspace, campaign, operator).campaign.name == campaign
        else:
            with pytest.raises(RefusedError, match=f"this is an {campaign[-2:].upper()} task"):
                assign(workspace, campaign, operator)


def test_the_command_line_refuses_with_the_reason(workspace, goodtake):
    add_campaign(workspace)
    for campaign, said in (
        ("sim-l2", "junior-1 is a junior and records L1 only"),
        ("cubes", "template sim-l1"),
    ):
        options = ("--operator", "junior-1", "--rig", "sim", "--headless", "--episodes", 1)
        result = goodtake("record", "--campaign", campaign, *options, "--workspace", workspace.root)
        assert result.status == 2 and said in result.err
    assert takes(workspace) == []


def test_a_take_has_its_cell_its_steps_and_a_verdict(workspace):
    with shift_of(workspace) as shift:
        [outcome] = scripted_takes(shift, 1)
        cell, second = shift.scene.cell, shift.next_scene()
    assert (outcome.verdict, outcome.take.status, outcome.take.cell) == (
        Verdict.PASS,
        EpisodeStatus.PENDING,
        cell.values,
    )
    steps = [subtask.text for subtask in open_episode(workspace.episode_folder(outcome.take.id)).subtasks]
    assert steps == list(shift.assignment.campaign.spec.task_in(cell.values).steps)
    assert not second.again and "background" not in second.changed and second.changed


def test_a_reject_is_coached_and_offers_the_same_cell(workspace):
    with shift_of(workspace) as shift:
        first = begin(shift)
        shift.advance(0.3)
        outcome = shift.stop()
        assert (
            outcome.verdict is Verdict.REJECT
            and outcome.coaching
            and outcome.take.status is EpisodeStatus.REJECTED
        )
        again = begin(shift)
        assert (again.again, again.cell, again.changed) == (True, first.cell, ())


def test_discard_and_undo_leave_the_files_alone(workspace):
    with shift_of(workspace) as shift:
        [outcome] = scripted_takes(shift, 1)
    assert change_ending(workspace, outcome.take.id, Ending.DISCARDED).take.status is None
    assert campaign_forecast(workspace, "sim-l1").recorded == 0
    assert change_ending(workspace, outcome.take.id, Ending.COMPLETE).take.status is EpisodeStatus.PENDING
    assert damaged_files(workspace.episode_folder(outcome.take.id)) == []
    with workspace.reading() as tx:
        assert len(list_events(tx, EventKind.ENDING_CHANGED)) == 2
    run_qa(workspace, "sim-l1")
    with pytest.raises(RefusedError, match="spot check"):
        change_ending(workspace, outcome.take.id, Ending.DISCARDED)


def test_practice_and_held_out_takes_fill_nothing(workspace):
    for options in ({"kind": EpisodeKind.PRACTICE}, {"held_out": True}):
        with shift_of(workspace, **options) as shift:
            assert next(scripted_takes(shift, 1)).verdict is Verdict.PASS
    assert [(take.status, take.held_out) for take in takes(workspace)] == [
        (None, False),
        (EpisodeStatus.PENDING, True),
    ]
    assert campaign_forecast(workspace, "sim-l1").to_record == 200


def test_ctrl_c_keeps_the_open_take_and_frees_its_cell(workspace):
    with pytest.raises(KeyboardInterrupt), shift_of(workspace) as shift:
        begin(shift)
        shift.advance(1)
        raise KeyboardInterrupt
    [take] = takes(workspace)
    assert (take.ending, take.status) == (Ending.INTERRUPTED, None) and take.duration_s == pytest.approx(
        1, abs=0.1
    )
    assert not any(cell.leased for cell in campaign_forecast(workspace, "sim-l1").cells)


def test_the_simulated_arms_go_back_to_the_start_pose_where_the_next_scene_is_laid_out(workspace):
    with shift_of(workspace) as shift:
        begin(shift)
        shift.advance(2.5)
        shift.station.hold()
        shift.stop(Ending.DISCARDED)
        assert abs(shift.station.status().arms.position_rad - shift.start_pose_rad()).max() > 0.3
        shift.go_to_start()
        shift.station.wait_for(ArmState.HOLD)
        assert abs(shift.station.status().arms.position_rad - shift.start_pose_rad()).max() < 0.03
