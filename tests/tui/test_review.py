import re

import pytest

from goodtake.review import assurance, reviewing
from goodtake.review.decisions import Decision, Trim
from goodtake.tui.dialogs import ChoiceDialog, FormDialog
from goodtake.tui.review.screen import ReviewScreen
from goodtake.tui.screens.lists import RejectsScreen
from testbed.catalogue import add_campaign
from testbed.episodes import frame_number, number_in
from testbed.reviewing import ACCEPT, REJECT, close_lot, judged_takes, review_all, skip_gate_2, statuses
from tests.support.review_takes import filmed_take
from tests.support.terminal import LARGE, showing


def reviewing_as(workspace, lead="lead-1"):
    return showing(ReviewScreen, workspace, "cubes", lead, size=LARGE)


async def on_show(ui, episode_id=None):
    def shown():
        screen = ui.screen
        ready = isinstance(screen, ReviewScreen) and screen.view and screen.player.frames
        return ready and episode_id in (None, screen.view.id)

    await ui.until(shown)
    return ui.screen.view.id


async def test_a_sampled_take_is_blind_until_decided_and_undo_brings_it_back(workspace):
    take = filmed_take(workspace, task="[bold]Stack[/] \x1b[2J them", score=0.73)
    close_lot(workspace)
    async with reviewing_as(workspace) as ui:
        await on_show(ui)
        assert "[bold]Stack[/] [2J them" in ui.words()
        assert not any(secret in ui.words() for secret in ("junior-1", "0.73", "pass"))
        await ui.press("a")
        await ui.until("score 0.73, by junior-1")
        assert statuses(workspace, [take]) == ["accepted"]
        await ui.until(assurance.lots(workspace, "cubes")[0].sentence)

        await ui.press("u")
        await on_show(ui, take)
        assert statuses(workspace, [take]) == ["pending"]
        await ui.press("r")
        await ui.until(ChoiceDialog)
        await ui.press("9")
        await ui.until(FormDialog)
        await ui.type("<b>a</b> [red]cable")
        await ui.press("enter")
        await ui.until("Rejected")
    last = assurance.review_log(workspace, "cubes")[-1]
    assert (last.reviewer, last.accepted, last.reason, last.note) == (
        "lead-1",
        False,
        "other",
        "<b>a</b> [red]cable",
    )


async def test_the_traces_follow_the_joints_table_and_one_that_does_not_fit_is_only_a_warning(workspace):
    take = filmed_take(workspace, "flag")
    settings = workspace.root / "goodtake.toml"
    table = settings.read_text() + '\n[joints.campaigns.cubes]\ngrippers = ["{}"]\n'
    settings.write_text(table.format("joint_4.pos"))
    async with reviewing_as(workspace) as ui:
        await on_show(ui, take)
        await ui.until("joint_4")
        assert re.search(r"joint_\d", ui.words())[0] == "joint_4"  # Grippers come first.
    settings.write_text(table.format("jaw"))
    async with reviewing_as(workspace) as ui:
        await on_show(ui, take)
        await ui.until("[joints.campaigns.cubes]")


async def test_every_seek_shows_all_cameras_on_one_frame_and_a_trim_is_kept(workspace):
    filmed_take(workspace, "flag")
    async with reviewing_as(workspace) as ui:
        await on_show(ui)
        assert "Something is wrong." in ui.words()
        player = ui.screen.player
        for keys, row in [
            (["end"], 89),
            (["home", "."], 30),
            (["left", "["], 29),
            ([".", "right", "]"], 60),
            (",", 30),
        ]:
            await ui.press(*keys)
            await ui.until(lambda row=row: player.frames.row == row)
            shown = [number_in(picture.image) for picture in player.cameras.pictures.values()]
            assert shown == [frame_number(0, row, camera) for camera in (0, 1)]
        await ui.press("+", "+", "space")
        await ui.until(lambda: player.frames.row == 89 and not player.playing)
        await ui.press("n")
        await ui.until(FormDialog)
        await ui.type("Slow start")
        await ui.press("enter")
        await ui.until("Note: Slow start")
        await ui.press("a")
        await ui.until("Accepted, keeping")
    [review] = assurance.review_log(workspace, "cubes")
    assert (review.trim, review.note) == (Trim(pytest.approx(29 / 30), pytest.approx(61 / 30)), "Slow start")


async def test_a_held_key_decides_one_take_and_a_skipped_one_is_given_back(workspace):
    for _ in range(3):
        filmed_take(workspace, "flag")
    async with reviewing_as(workspace) as ui:
        skipped = await on_show(ui)
        await ui.press("s")
        await ui.until(lambda: ui.screen.view and ui.screen.view.id != skipped)
        await on_show(ui)
        await ui.press("a")
        await ui.until("2 to review")
        await on_show(ui)
        ui.screen.repeats._mono_s = lambda: 0  # No time has passed since the first press.
        await ui.press("a", "a", held=True)
    assert [item.claimed_by for item in reviewing.queue(workspace, "cubes")] == [None, None]
    assert statuses(workspace, [skipped]) == ["pending"]


async def test_a_decision_made_elsewhere_meanwhile_is_replaced_only_when_asked_again(workspace):
    take = filmed_take(workspace, "flag")
    async with reviewing_as(workspace) as ui:
        await on_show(ui, take)
        reviewing.submit(workspace, take, "lead-1", REJECT)
        await ui.press("a")
        await ui.until("Your accept was not saved")
        await ui.until("lead-1 rejected")
        assert statuses(workspace, [take]) == ["rejected"]
        await ui.press("a")
        await ui.until("Accepted")
    assert statuses(workspace, [take]) == ["accepted"]


async def test_undo_stays_in_the_campaign_and_restores_the_note_and_trim(workspace):
    take = filmed_take(workspace, "flag")
    skip_gate_2(workspace, take)
    add_campaign(workspace, "spheres")
    other, held = judged_takes(workspace, 2, gate2="flag", campaign="spheres")
    reviewing.submit(workspace, take, "lead-1", Decision(True, note="Slow start", trim=Trim(1, 2)))
    reviewing.submit(workspace, other, "lead-1", ACCEPT)
    reviewing.claim(workspace, "spheres", "lead-1", holder="a server")
    async with reviewing_as(workspace) as ui:
        await ui.until("Nothing more")
        await ui.press("u")
        await on_show(ui, take)
        assert "Note: Slow start" in ui.words() and ui.screen.player.trim == Trim(1, 2)
        assert "gate 2 did not run" in ui.words()
    assert statuses(workspace, [take, other]) == ["pending", "accepted"]
    assert {item.id: item.claimed_by for item in reviewing.queue(workspace, None)} == {
        take: None,
        held: "lead-1",
    }


async def test_a_gate_is_overruled_only_with_a_reason(workspace):
    take = filmed_take(workspace, "reject")
    async with showing(RejectsScreen, workspace, "cubes", "lead-1", size=LARGE) as ui:
        await ui.until(take[:8])
        await ui.press("enter")
        await on_show(ui, take)
        await ui.press("a")
        await ui.until("overrule the gate and say why")
        await on_show(ui, take)
        await ui.press("o")
        await ui.until(FormDialog)
        await ui.press("enter")
        await ui.until(lambda: ui.screen.query_one("#error").content)
        assert statuses(workspace, [take]) == ["rejected"]
        await ui.type("The limit is wrong here")
        await ui.press("enter")
        await ui.until("Overruled")
    assert statuses(workspace, [take]) == ["accepted"]


async def test_a_second_opinion_is_blind_and_changes_nothing(workspace):
    take = filmed_take(workspace, "flag")
    review_all(workspace)
    async with showing(ReviewScreen, workspace, "cubes", "lead-2", second_opinion=True, size=LARGE) as ui:
        await on_show(ui, take)
        assert "lead-1" not in ui.words()
        await ui.press("r")
        await ui.until(ChoiceDialog)
        await ui.press("2")
        await ui.until("Kept as a second opinion")
    assert statuses(workspace, [take]) == ["accepted"]
    assert assurance.agreement(workspace, "cubes").between_reviewers[0].share == 0


@pytest.mark.parametrize("file", ["camera1.mp4", "rows.npz"])
async def test_a_damaged_take_is_named_and_can_be_rejected(workspace, file):
    take = filmed_take(workspace, "flag")
    (damaged := workspace.episode_folder(take) / file).unlink()
    damaged.write_bytes(b"")
    async with reviewing_as(workspace) as ui:
        await ui.until(lambda: "decoded" in ui.words() or "cannot be" in ui.words())
        await ui.press("space", "right", "[", "down", "r")
        await ui.until(ChoiceDialog)
        await ui.press("7")
        await ui.until("Rejected")
    assert statuses(workspace, [take]) == ["rejected"]


async def test_a_lead_is_told_why_their_own_takes_are_not_offered(workspace):
    filmed_take(workspace, "flag", operator="lead-1")
    async with reviewing_as(workspace) as ui:
        await ui.until("allow_own_takes")
        await ui.press("a", "r", "u")
    assert assurance.review_log(workspace, "cubes") == []
