"""What all commands share: the help, mistyped names, and progress in a log."""

import re
from pathlib import Path
from types import SimpleNamespace

from goodtake.cli import console, main


def test_every_command_is_in_exactly_one_section_of_the_help(goodtake):
    _, _, *sections = re.split(r"\n\n(?=\S)", goodtake("--help").out)
    listed = [name for section in sections for name in re.findall(r"^  (\w+)", section, re.MULTILINE)]
    assert all(section.startswith(("For ", "To ")) for section in sections)
    assert sorted(main._MODULES[name] for name in listed) == sorted(_modules_with_a_command())


def _modules_with_a_command():
    sources = Path(main.__file__).parent.glob("*.py")
    return [path.stem for path in sources if re.search(r"^def command\(", path.read_text(), re.MULTILINE)]


def test_a_mistyped_command_is_answered_with_the_nearest(goodtake):
    done = goodtake("reveiw")
    assert done.status == 2 and "'review'" in done.err


def test_a_log_gets_a_line_for_each_finished_stage_and_one_every_ten_seconds(capsys, monkeypatch):
    clock = SimpleNamespace(now_s=0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(console, "time", clock)
    with console.progress_on_stderr() as progress:
        for label, each_s in (("Slow", 1), ("Quick", 0.01)):
            for done in range(1, 26):
                clock.now_s += each_s
                progress(label, done, 25)
    assert capsys.readouterr().err.splitlines() == [
        "Slow: 10/25",
        "Slow: 20/25",
        "Slow: 25/25",
        "Quick: 25/25",
    ]


def test_restoring_into_a_folder_that_is_in_use_names_the_option(goodtake, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").touch()
    monkeypatch.chdir(tmp_path)
    done = goodtake("restore", "backup")
    assert done.status == 2 and "--workspace DIR" in done.err


def test_a_plan_with_more_trials_than_were_asked_for_says_why(goodtake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy.py").write_text("def still(observation):\n    return observation['observation.state']\n")
    goodtake("init")
    goodtake("campaign", "new", "bowl.toml", "--template", "sim-l1")
    goodtake("campaign", "create", "bowl.toml")
    options = ("--campaign", "bowl", "--policy", "policy.py:still", "--rig", "sim", "--trials")
    assert "each object has 20 (--per-object)" in goodtake("eval", "plan", "few", *options, 4).out
    assert "--per-object" not in goodtake("eval", "plan", "many", *options, 100).out
