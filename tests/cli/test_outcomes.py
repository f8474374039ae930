"""The outcome as users meet it: in `check`, in a workspace, and at the rig."""

import shutil
import subprocess
import sys

import pytest

import goodtake
from goodtake.campaigns.judging import verdicts_for_take
from goodtake.catalog.episode_search import awaiting_blind_review
from goodtake.catalog.measurements import OUTCOME_EVIDENCE, read_measurements
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.checking import check_dataset
from goodtake.episodes.episode import TaskOutcome
from goodtake.qa import measuring
from goodtake.qa.outcome import judging
from goodtake.review.labelling import open_labelled
from goodtake.review.proposed_labels import open_proposals
from testbed.checking import Episodes
from testbed.episodes import write_dataset
from testbed.outcomes import table_take
from testbed.two_routes import CommandFailedError, Lab, run

ENDINGS = ["bowl"] * 10 + ["untouched", "beside"]
TRUTH = ["success"] * 10 + ["failure"] * 2


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    takes = (table_take(index, ending) for index, ending in enumerate(ENDINGS))
    return write_dataset(tmp_path_factory.mktemp("outcomes") / "source", takes)


@pytest.fixture(scope="module")
def judged(source):
    lab = Lab(source.parent / "workspace")
    lab.run("import", source, "--campaign", "set")
    return lab, lab.run("qa", "run", "set")


@pytest.fixture
def lab(judged, tmp_path):
    lab = object.__new__(Lab)
    lab.path = shutil.copytree(judged[0].path, tmp_path / "workspace")
    return lab


def ids_of(lab):
    return [row.id for _, (row, _) in sorted(lab.judged().items())]


def flagged(lab):
    findings = {index: results[-1].findings for index, (_, results) in lab.judged().items()}
    return {
        index
        for index in findings
        for each in findings[index]
        if (each.check, each.verdict) == ("task_outcome", "flag")
    }


def proposed(lab):
    with Workspace(lab.path) as workspace, workspace.reading() as tx:
        own = open_proposals(tx, ids_of(lab))
    return [own[key]["outcome"].labels.outcome if "outcome" in own[key] else None for key in ids_of(lab)]


@pytest.mark.parametrize("options", [(), ("--vision",)])
def test_check_gives_each_outcome_and_flags_the_failures(source, options):
    episodes = run("check", source, *options)["episodes"]
    assert [(each["outcome"], each["outcome_source"]) for each in episodes] == [
        (one, "model") for one in TRUTH
    ]
    for episode, truth in zip(episodes, TRUTH, strict=True):
        verdicts = [each["verdict"] for each in episode["findings"] if each["check"] == "task_outcome"]
        assert verdicts == ["flag"] * (truth == "failure") and episode["verdict"] != "reject"


def test_check_alone_loads_nothing_of_the_extra(source):
    script = (
        "import sys, goodtake\n"
        "sys.modules.update(dict.fromkeys(['torch', 'timm', 'safetensors', 'huggingface_hub']))\n"
        "print(goodtake.check(sys.argv[1])['episodes'][-1]['outcome'])\n"
        "from goodtake.cli.main import main; main(['check', sys.argv[1], '--vision'])"
    )
    done = subprocess.run([sys.executable, "-c", script, source], capture_output=True, text=True, check=False)
    assert (done.stdout, done.returncode) == ("failure\n", 2)
    assert done.stderr.count("\n") == 1 and "pip install '.[vision]'" in done.stderr


def test_a_datasets_own_mark_outranks_the_estimate_and_the_estimate_can_be_switched_off(source, tmp_path):
    takes = [*map(table_take, range(9)), table_take(9, "untouched", outcome=TaskOutcome.SUCCESS)]
    marked = check_dataset(Episodes(takes)).episodes[9]
    assert (marked.outcome, marked.outcome_source, marked.estimate.outcome) == (
        "success",
        "dataset",
        "failure",
    )
    assert [each.verdict for each in marked.findings if each.check == "task_outcome"] == ["pass"]
    (config := tmp_path / "off.toml").write_text("[outcome]\nenabled = false\n")
    assert {each["outcome"] for each in goodtake.check(source, config=config)["episodes"]} == {"unknown"}


@pytest.mark.parametrize(("module", "name"), [(measuring, "scene_evidence"), (judging, "estimate_outcomes")])
def test_a_crash_flags_the_episode(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    [episode] = check_dataset(Episodes([table_take(0)])).episodes
    assert (episode.verdict, episode.outcome, episode.not_run["task_outcome"]) == (
        "flag",
        "unknown",
        "it failed",
    )


def test_qa_run_and_the_rig_agree_with_check_and_keep_a_models_label(judged, lab):
    assert judged[1]["outcomes"] == {"success": 10, "failure": 2, "unknown": 0}
    assert (flagged(lab), proposed(lab)) == ({10, 11}, TRUTH)
    key = ids_of(lab)[11]
    with Workspace(lab.path) as workspace:
        at_the_rig = verdicts_for_take(workspace, key).results[key][-1]
    assert at_the_rig.findings == lab.judged()[11][1][-1].findings


def test_a_leads_label_lifts_the_flag_and_is_never_replaced(lab):
    key = ids_of(lab)[11]
    lab.run("episodes", "label", key, "--by", "lead-1", "--outcome", "success")
    lab.run("qa", "run", "set")
    assert (flagged(lab), proposed(lab)[11]) == ({10}, None)
    with Workspace(lab.path) as workspace:
        assert open_labelled(workspace, key).outcome == "success"


def test_suggestions_and_blind_reviews_stay_apart(lab):
    ids, queue = ids_of(lab), lab.run("review", "list", "set")["queue"]
    with Workspace(lab.path) as workspace, workspace.reading() as tx:
        blind = awaiting_blind_review(tx, ids)
    suggested = {each["id"] for each in lab.run("qa", "suggest", "set", "--count", "99")["episodes"]}
    assert blind and suggested == set(ids) - blind
    assert lab.run("review", "list", "set")["queue"] == queue
    assert "outcome-1" not in str(lab.run("episodes", "show", min(blind)))
    lab.run("review", "submit", min(suggested), "--reviewer", "lead-1", "--accept")
    assert min(suggested) not in str(lab.run("qa", "suggest", "set", "--count", "99"))


def test_a_workspaces_backbone_is_a_setting_and_a_purge_takes_the_thumbnails(lab):
    def versions():
        with Workspace(lab.path) as workspace, workspace.reading() as tx:
            return [version for version, _ in read_measurements(tx, OUTCOME_EVIDENCE, ids).values()]

    ids, settings = ids_of(lab), lab.path / "goodtake.toml"
    settings.write_text(settings.read_text() + '\n[outcome]\nvision = "models/absent"\n')
    with pytest.raises(CommandFailedError, match="models/absent"):
        lab.run("qa", "run", "set")
    with Workspace(lab.path) as workspace:
        assert verdicts_for_take(workspace, ids[10]).outcomes[ids[10]].estimate.outcome == "failure"
    settings.write_text(settings.read_text().replace('"models/absent"', "true"))
    assert lab.run("qa", "run", "set")["outcomes"]["failure"] == 2
    assert versions() == ["1+backbone.resnet18.a1_in1k"] * 12
    lab.run("review", "purge", ids[0], "--reviewer", "lead-1", "--reason", "A face", "--yes")
    assert len(versions()) == 11
