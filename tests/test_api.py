import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import goodtake as api
from goodtake.api_workspace import OpenWorkspace
from goodtake.cli import export, importing
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accepted_takes, manifest_in
from testbed.episodes import make_dataset


def test_the_public_names():
    """Names may be added here, and never taken away."""
    promised = """Arms Camera CameraInfo ComposedArms Embodiment Episode Finding Follower FollowerSample Frame
        GoodtakeError Joint Leader LeaderSample Limits Rig RigInfo Sensor SensorInfo SensorSample
        TaskOutcome Verdict add_check add_rig add_sensor check convert create_workspace open_dataset
        open_workspace verify"""
    assert api.__all__ == promised.split()
    assert [getattr(api, name).__name__ for name in api.__all__] == api.__all__


def test_the_functions_give_what_the_commands_print(tmp_path, goodtake):
    source = str(make_dataset(tmp_path / "source"))
    assert api.check(source) == goodtake("check", source, "--json").json
    printed = goodtake("convert", source, tmp_path / "a", "--to", "zarr", "--json").json
    assert api.convert(source, str(tmp_path / "b"), "zarr") == printed
    assert list(api.open_dataset(tmp_path / "b").indices) == [0, 1, 2]


def test_reading_a_workspace(tmp_path, goodtake):
    goodtake("init", lab := tmp_path / "lab")
    goodtake("import", make_dataset(tmp_path / "source"), "--campaign", "theirs", "--workspace", lab)
    with api.open_workspace(str(lab)) as workspace:
        assert workspace.campaigns() == ["theirs"] and workspace.status("theirs")["pending"] == 3
        assert workspace.episode_ids("theirs", "accepted") == []
        assert [workspace.episode(each).index for each in workspace.episode_ids("theirs")] == [0, 1, 2]
        with pytest.raises(api.GoodtakeError, match="no status"):
            workspace.episode_ids("theirs", "good")


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from goodtake.cli.main import cli; cli(['--help'], standalone_mode=False); "
        "print(*sys.modules)"
    )
    loaded = set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )
    assert "click" in loaded and not loaded & {"numpy", "sqlalchemy", "textual", "pydantic", "rich"}


def test_the_example_of_the_manual(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_dataset(tmp_path / "DATASET", 5, rows=60)
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out.endswith("5 delivered; problems: []\n")
    manifest = manifest_in(tmp_path / "cubes-v1")
    assert list(manifest["contents"]["cameras"]) == ["cam_high"]
    assert manifest["campaigns"][0]["simulated_reviews"] == manifest["campaigns"][0]["reviewed"] > 0
    methods = [name for name in vars(OpenWorkspace) if not name.startswith("_")]
    assert [name for name in (*methods, *api.__all__) if f"`{name}" not in page] == []


@pytest.mark.parametrize(
    ("command", "method"), [(export, OpenWorkspace.export), (importing, OpenWorkspace.import_dataset)]
)
def test_every_option_of_a_command_is_a_keyword(command, method):
    keywords = {*inspect.signature(method).parameters, "campaigns", "workspace", "json", "with"}
    spellings = [
        {flag.lstrip("-").replace("-", "_") for flag in each.opts} for each in command.command.params
    ]
    assert [each for each in spellings if not each & keywords] == []


def test_delivering_gives_what_the_commands_print(tmp_path, monkeypatch, goodtake):
    monkeypatch.chdir(tmp_path)
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace, customer="Acme")
        ids = accepted_takes(workspace, range(3))
    with api.open_workspace(".") as lab:
        printed = goodtake(
            "export", "cubes", "v1", "--episodes", "0,1", "--resize", "32x24", "--dry-run", "--json"
        )
        assert lab.export("cubes", "v1", episodes=[0, 1], resize=(32, 24), dry_run=True) == printed.json
        assert lab.export("cubes", "v1", episodes=[0, 1], resize=(32, 24))["episodes"] == 2
        assert lab.export(["cubes"], "v2", top_up=True)["version"] == 2
        assert manifest_in(tmp_path / "v2")["contents"]["cameras"]["head"]["width"] == 32, "it is remembered"
        for wrong in ({"to": "rlds"}, {"validation": 10}, {"mix": "3"}, {"units": "turns"}, {"extras": "x"}):
            with pytest.raises(api.GoodtakeError):
                lab.export("cubes", "v3", **wrong)
        assert api.verify("v1", stack="act") == goodtake("verify", "v1", "--for", "act", "--json").json
        (tmp_path / "back.txt").write_text("1 dark")
        printed = goodtake("delivery", "returns", 1, "back.txt", "--by", "lead-1", "--dry-run", "--json")
        assert lab.take_returns(1, "back.txt", by="lead-1") == printed.json | {"dry_run": False}
        assert lab.review_queue("cubes") == goodtake("review", "list", "cubes", "--json").json["queue"] != []
        assert lab.review(ids[1], by="lead-1", accept=False, reason="camera")["status"] == "rejected"
        assert lab.void_delivery("Acme:2", by="lead-1")["void"]
        assert lab.deliveries() == goodtake("delivery", "list", "--json").json["deliveries"]
        assert lab.delivery_details(1) == goodtake("delivery", "show", 1, "--json").json
        assert lab.write_notice("Acme", "notice")["withdrawn"] == [ids[1]]
        goodtake("campaign", "new", "bowl.toml", "--template", "sim-l1")
        lab.add_operator("lead-3", "lead")
        assert lab.create_campaign("bowl.toml")["campaign"] == lab.campaigns()[-1]
        lab.set_campaign_state("bowl", "paused", by="lead-3")
