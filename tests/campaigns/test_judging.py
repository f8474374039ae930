import shutil
import uuid
from pathlib import Path

import pytest

from goodtake.campaigns import measuring
from goodtake.campaigns.judging import motion_takes, verdicts_for_campaign
from goodtake.campaigns.registration import register
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.checking import check_dataset
from goodtake.episodes.manifest import Provenance
from goodtake.episodes.sealed import store_episode
from goodtake.qa.checks import registry
from goodtake.qa.findings import Finding
from goodtake.review import intake
from goodtake.review.intake import judge_campaign, judge_take
from goodtake.review.qa_run import run_qa
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.checking import Episodes, demonstration, faults_in, with_fault
from testbed.episodes import write_dataset
from testbed.two_routes import Lab


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_added", {})
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace, task={"instruction": "Lift it.", "length_s": [4, 30]})
        yield workspace


@pytest.fixture
def calls(monkeypatch):
    """The episodes that were opened, and those that had a verdict logged."""
    opened, logged = [], []
    open_episode, log_results = measuring.open_episode, intake.log_results
    monkeypatch.setattr(
        measuring, "open_episode", lambda folder: opened.append(folder.name) or open_episode(folder)
    )
    monkeypatch.setattr(
        intake, "log_results", lambda tx, results: logged.extend(results) or log_results(tx, results)
    )
    return opened, logged


def add(workspace, episode, **origin):
    provenance = Provenance(campaign="cubes", task=episode.task, operator="junior-1", **origin)
    manifest = store_episode(episode, provenance, workspace.local_folder(str(uuid.uuid4())))
    with workspace.writing() as tx:
        return register(tx, manifest).id


def gate1(workspace, key):
    with workspace.reading() as tx:
        return next(iter(latest_results(tx, [key])[key]), None)


def configure(workspace, text):
    path = workspace.root / "goodtake.toml"
    path.write_text(path.read_text().partition("\n[checks]")[0] + f"\n[checks]\n{text}")


def test_a_take_is_judged_at_once_against_its_task_and_the_takes_before(workspace, calls):
    for index in range(4):
        assert [gate.verdict for gate in judge_take(workspace, add(workspace, demonstration(index)))] == [
            "pass"
        ] * 2
    calls[0].clear()
    late = add(workspace, with_fault(demonstration(5), "follower lag", "mild"))
    assert "usual follower lag" in faults_in(judge_take(workspace, late)[0])["follower_lag"].message
    assert calls[0] == [late]
    short = judge_take(workspace, add(workspace, with_fault(demonstration(6), "cut short")))
    assert "takes 4 to 30 s" in faults_in(short[0])["episode_length"].message


def test_a_correction_may_be_short_and_is_not_compared_with_demonstrations(workspace):
    for index in range(4):
        judge_take(workspace, add(workspace, demonstration(index)))
    correction = add(workspace, with_fault(demonstration(5), "cut short"), kind="correction")
    result = judge_take(workspace, correction)[0]
    assert result.verdict == "pass"
    assert "too few" in result.not_run["velocity"]


def test_a_reject_sets_the_status(workspace):
    judge_take(workspace, key := add(workspace, with_fault(demonstration(0), "NaN")))
    with workspace.reading() as tx:
        assert get_episode(tx, key).status == "rejected"


def test_a_rerun_redoes_only_what_changed(workspace, calls):
    opened, logged = calls
    keys = [add(workspace, demonstration(index)) for index in range(4)]
    run_qa(workspace, "cubes")
    opened.clear(), logged.clear()
    judge_campaign(workspace, "cubes")
    assert len(motion_takes(workspace, "cubes")) == 4
    assert opened == logged == []

    new = add(workspace, demonstration(9))
    judge_campaign(workspace, "cubes")
    assert opened == logged == [new]

    configure(workspace, "episode_length.shortest_s = 12")
    judge_campaign(workspace, "cubes")
    assert opened == [new]
    assert all("episode_length" in faults_in(gate1(workspace, key)) for key in keys)


def test_a_new_check_is_measured_alone(workspace):
    key = add(workspace, demonstration(0, cameras=("top",), fps=10.0))
    run_qa(workspace, "cubes")
    for path in workspace.local_folder(key).glob("camera*"):
        path.unlink()

    @registry.add_check
    def never_right(episode):
        yield Finding("never_right", "flag", "It is not right.")

    judge_campaign(workspace, "cubes")
    assert list(faults_in(gate1(workspace, key))) == ["never_right"]


def test_an_early_take_is_judged_again_with_more_peers_unless_its_lot_has_closed(workspace):
    in_a_lot = add(workspace, with_fault(demonstration(0), "follower lag", "mild"))
    run_qa(workspace, "cubes")
    judge_take(workspace, still_open := add(workspace, with_fault(demonstration(1), "follower lag", "mild")))
    assert gate1(workspace, still_open).verdict == "pass"
    for index in range(2, 9):
        add(workspace, demonstration(index))
    configure(workspace, "tremor.times_typical = 4")
    judge_campaign(workspace, "cubes")
    assert (gate1(workspace, in_a_lot).verdict, gate1(workspace, still_open).verdict) == ("pass", "flag")


def test_an_unreadable_episode_is_rejected_until_it_is_restored(workspace, tmp_path):
    lost, sound = (add(workspace, demonstration(index)) for index in range(2))
    shutil.move(workspace.local_folder(lost), tmp_path / "backup")
    judge_campaign(workspace, "cubes")
    assert (gate1(workspace, lost).verdict, gate1(workspace, sound).verdict) == ("reject", "pass")
    shutil.move(tmp_path / "backup", workspace.local_folder(lost))
    judge_campaign(workspace, "cubes")
    assert gate1(workspace, lost).verdict == "pass"


def test_an_episode_that_is_still_on_its_rig_waits(workspace, tmp_path):
    key = add(workspace, demonstration(0))
    (store := tmp_path / "store").mkdir()
    with (workspace.root / "goodtake.toml").open("a") as settings:
        settings.write(f'[store]\nurl = "{store}"\n')
    on_its_rig = shutil.move(workspace.local_folder(key), tmp_path)
    with Workspace(workspace.root) as office:
        judge_campaign(office, "cubes")
        assert gate1(office, key) is None
        office.episode_store.store.upload(Path(on_its_rig))
        judge_campaign(office, "cubes")
        assert gate1(office, key).verdict == "pass"


def test_an_edit_to_a_plugins_helper_judges_a_closed_lot_again(workspace):
    plugin = (
        "from goodtake import Finding, add_check\n"
        "@add_check\n"
        "def brief(episode):\n"
        "    return [Finding('brief', 'flag', 'Too long.')] if is_long(episode) else []\n"
        "def is_long(episode):\n"
        "    return episode.duration_s > {}\n"
    )
    configure(workspace, "plugins = ['ours.py']")
    key, verdicts = add(workspace, demonstration(0)), []
    for longest_s in (100, 1):
        (workspace.root / "ours.py").write_text(plugin.format(longest_s))
        run_qa(workspace, "cubes")
        verdicts.append(gate1(workspace, key).verdict)
    assert verdicts == ["pass", "flag"]


def test_a_workspace_and_check_give_one_answer(tmp_path):
    episodes = [demonstration(index) for index in range(9)]
    episodes += [
        with_fault(demonstration(20 + at), fault) for at, fault in enumerate(("spike", "NaN", "idle"))
    ]
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace, task={"instruction": "Lift it.", "length_s": [1, 60]})
        keys = [add(workspace, episode) for episode in episodes]
        results = verdicts_for_campaign(workspace, "cubes").results

    def gist(gates):
        return [
            (gate.verdict, gate.score, [each for each in gate.findings if each.check != "episode_length"])
            for gate in gates
        ]

    checked = check_dataset(Episodes(episodes)).episodes
    assert [gist(results[key]) for key in keys] == [gist(episode.gates) for episode in checked]
    assert [episode.verdict for episode in checked[9:]] == ["flag", "reject", "flag"]


def test_qa_run_says_when_a_new_check_reopens_episodes_that_their_lot_accepted(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_added", {})
    lab = Lab(tmp_path / "lab")
    lab.take_in(write_dataset(tmp_path / "set", map(demonstration, range(5))), "set")

    @registry.add_check
    def never_right(episode):
        yield Finding("never_right", "flag", "It is not right.")

    totals = lab.run("qa", "run", "set")
    assert sorted(row.status for row, _ in lab.judged().values()) == ["accepted"] + ["pending"] * 4
    assert any(
        "now flag or reject 4 of the episodes that were accepted" in each for each in totals["notices"]
    )
    assert not any("were accepted" in each for each in lab.run("qa", "run", "set")["notices"])
