"""An altered simulator stands in for the rig, as in benchmarks/gap."""

import pytest

from goodtake.catalog.trials import list_evaluations
from goodtake.evaluate.gap.measuring import measure_gap
from goodtake.evaluate.gap.twins import run_twin
from testbed.browsers import chromium
from testbed.gap_lab import offsets, open_lab, run_in_reality
from tests.support.browser import wait


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("GOODTAKE_WORKSPACE", str(tmp_path))
    with open_lab(tmp_path) as workspace:
        yield workspace


@pytest.mark.parametrize(
    ("cause", "plant", "scene", "said"),
    [
        ("vision", {"head_looks_at_m": (0.31, 0.07, -0.42)}, {}, "The head view has moved"),
        ("vision", {"light_scale": 0.55, "joint_noise_rad": 0.01}, {}, "% darker"),
        ("observation", {**offsets(j0=0.2), "light_scale": 0.9}, {}, "left_joint_1 reads +11."),
        ("observation", {"picture_lag_s": 0.9}, {}, "The pictures trail the joints by"),
        ("dynamics", {"friction": 0.02, "mass_scale": 6}, {}, "The fingers lost their object"),
        ("policy", {}, {"object": "green cube"}, ""),
    ],
)
def test_a_failure_is_put_down_to_what_was_planted(lab, cause, plant, scene, said):
    run_in_reality(lab, "first", plant, [0], scene)
    run_twin(lab, "first")
    (found,) = measure_gap(lab, "first").attributions.values()
    assert found.cause == cause
    assert said in " ".join(found.differences[cause]) if said else not found.differences
    with lab.reading() as tx:
        assert [each.name for each in list_evaluations(tx)] == ["first", "first-twin"]


def test_an_unaltered_rig_has_no_gap_and_a_damaged_recording_is_left_out(lab, goodtake):
    run_in_reality(lab, "first", {}, [1, 2])
    assert "Run `goodtake eval twin` first" in goodtake("eval", "gap", "first").err
    run_twin(lab, "first")
    gap = measure_gap(lab, "first")
    assert (gap.points, gap.ranked) == (0, [])
    assert gap.replay_rmse_deg < 0.5
    (lab.episode_folder(gap.pairs[0].real.episode_id) / "episode.json").write_text("{}")
    outcome = goodtake("eval", "gap", "first", "--json")
    assert outcome.status == 0
    assert any("Trial 1 could not be compared" in warning for warning in outcome.json["warnings"])


def test_fitting_the_simulator_closes_a_gap_of_dynamics(lab, goodtake, tmp_path):
    name = "<b>first"
    run_in_reality(lab, name, {"command_delay_s": 0.18, "damping_scale": 8}, [0])
    assert goodtake("eval", "twin", name, "--json").json["successes"] == 1
    before = goodtake("eval", "gap", name, "--json")
    assert (before.status, before.json["gap_points"]) == (1, 100)
    assert [each["cause"] for each in before.json["causes"]] == ["dynamics"]

    fit = goodtake("eval", "fit", name, "--save", "--json").json
    assert fit["command_delay_s"] == pytest.approx(0.18, abs=0.011)
    assert fit["damping_scale"] == pytest.approx(8, rel=0.15)
    assert fit["rmse_after_deg"] < fit["rmse_before_deg"] / 4
    for _ in range(2):
        assert goodtake("eval", "twin", name, "--json").json["twin"] == f"{name}-twin-2"
    after = goodtake("eval", "gap", name, "--html", tmp_path / "gap.html", "--json")
    assert (after.status, after.json["gap_points"]) == (0, 0)

    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "gap.html").as_uri())
        assert page.inner_text("h1").startswith(name)
        assert page.locator(".trend .badge").all_inner_texts() == ["dynamics", "policy"]
        assert page.locator(".histogram").count() == 16
        page.click(".pair .plot")
        wait(page, "parseFloat(document.querySelector('.cursor').style.left) > 40")
        assert page.evaluate("document.querySelector('video').videoWidth") == 2 * 128
