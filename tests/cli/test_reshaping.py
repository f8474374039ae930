"""`convert` and `export` make the same edits, keep every picture on its row, and can say so beforehand."""

import json
from dataclasses import replace

import numpy as np
import pytest

import goodtake as library
from goodtake.episodes.episode import ACTION, STATE, Column, Subtask
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accept, accepted_takes, manifest_in, seal
from testbed.episodes import frame_number, make_episode, number_in, numbers_in, write_dataset
from testbed.peers import load_in_lerobot
from testbed.reviewing import judge, review_all

EDITS = ["--episodes", "0,2-3", "--lower-fps", 15, "--cameras", "top", "--resize", "96x72", "--units", "deg"]
EDITS += ["--rename", "wrist=top", "--rename", "joint_1=pan", "--with", "velocity", "--actions", "delta"]


def wide(episode, unit=1.0):
    """Its joints reach 2.5 rad, which leaves no doubt about their unit."""
    columns = {key: Column(each.values * 5 * unit, each.names) for key, each in episode.columns.items()}
    return replace(episode, columns=columns)


def stepped(index):
    steps = (Subtask("reach", 0, 20), Subtask("lift", 20, 60))
    return wide(make_episode(index, 60, cameras=("head", "wrist"), subtasks=steps))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("reshaping") / "source", map(stepped, range(4)))


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        yield workspace


@pytest.fixture
def export(goodtake, workspace, tmp_path):
    def run(name, *options):
        return goodtake("export", "cubes", tmp_path / name, *options, "--workspace", workspace.root, "--json")

    return run


def test_both_commands_make_every_edit_alike_and_lerobot_loads_it(
    goodtake, export, workspace, source, tmp_path
):
    accept(workspace, [seal(workspace, stepped(index)) for index in range(4)])
    assert goodtake("convert", source, tmp_path / "converted", *EDITS).status == 0
    assert export("exported", *EDITS).status == 0
    for name in ("converted", "exported"):
        loaded, dataset = load_in_lerobot(tmp_path / name), library.open_dataset(tmp_path / name)
        assert loaded.meta.camera_keys == ["observation.images.top"] and (len(loaded), loaded.fps) == (90, 15)
        assert loaded.meta.features[STATE]["names"][:2] == ["pan.pos", "joint_2.pos"]
        for at, index in enumerate((0, 2, 3)):
            episode, before = dataset.episode(at), stepped(index).columns
            assert numbers_in(episode.cameras["top"]) == [
                frame_number(index, row, 1) for row in range(0, 60, 2)
            ]
            assert episode.subtasks == (Subtask("reach", 0, 10), Subtask("lift", 10, 30))
            state, deltas = episode.columns[STATE].values, episode.columns[ACTION].values
            np.testing.assert_allclose(state, np.degrees(before[STATE].values[::2]), atol=1e-3)
            np.testing.assert_allclose(
                state[0] + deltas.cumsum(0), np.degrees(before[ACTION].values[::2]), atol=0.01
            )
            speeds = np.degrees(np.gradient(before[STATE].values, 1 / 30, axis=0))[::2]
            np.testing.assert_allclose(episode.columns["signal.velocity"].values[1:], speeds[1:], atol=0.1)
            picture = loaded[30 * at + 7]["observation.images.top"]
            assert picture.shape == (3, 72, 96) and number_in(picture) == frame_number(index, 14, 1)
    record = json.loads((tmp_path / "converted/goodtake_changes.json").read_text())
    assert [each["source_index"] for each in record["episodes"]] == [0, 2, 3]
    assert record["edits"].items() <= manifest_in(tmp_path / "exported")["order"].items()


def test_picking_and_renaming_copy_the_video(source, tmp_path):
    done = library.convert(source, tmp_path / "out", episodes=[3, 1], rename={"head": "top"}, resize=(64, 48))
    assert (done["episodes"], done["skipped"], done["notes"]) == (2, [], [])
    for at, index in enumerate((1, 3)):
        before, after = (
            library.open_dataset(source).episode(index),
            library.open_dataset(tmp_path / "out").episode(at),
        )
        np.testing.assert_array_equal(
            list(after.cameras["top"].images()), list(before.cameras["head"].images())
        )


def test_sources_of_any_format_merge_once_the_edits_make_them_agree(goodtake, source, tmp_path):
    other = (
        wide(make_episode(index, 60, cameras=("top",), width=128, height=96), 180 / np.pi) for index in (7, 8)
    )
    write_dataset(theirs := tmp_path / "theirs", other, "aloha-hdf5")
    refused = goodtake("convert", source, theirs, out := tmp_path / "out")
    assert refused.status == 2 and "--units" in refused.err and "--rename" in refused.err and not out.exists()
    edits = "--units", "rad", "--rename", "top=head", "--cameras", "head", "--resize", "64x48"
    assert goodtake("convert", source, theirs, out, *edits, "--episodes", "3-4").status == 0
    assert (
        goodtake(
            "convert", source, theirs, tmp_path / "each", *edits, "--episodes", 3, "--episodes", 0
        ).status
        == 0
    )
    for merged in map(library.open_dataset, (out, tmp_path / "each")):
        for at, index in zip(merged.indices, (3, 7), strict=True):
            episode = merged.episode(at)
            assert numbers_in(episode.cameras["head"]) == [frame_number(index, row) for row in range(60)]
            np.testing.assert_allclose(
                episode.columns[STATE].values, stepped(index).columns[STATE].values, atol=1e-5
            )
    assert len(load_in_lerobot(out)) == 120


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--episodes", "2-9"], "There is no episode 9 in"),
        (["--episodes", "3-1"], "must rise"),
        (["--episodes", "1;2"], "as in 0-9,12"),
        (["--episodes", ""], "names no episode"),
        (["--rename", "haed=top"], "no 'haed' to rename. Cameras: head, wrist"),
        (["--rename", "head=wrist"], "two cameras"),
        (["--rename", "head"], "not OLD=NEW"),
        (["--rename", "head=a", "--rename", "head=b"], "Choose one"),
        (["--resize", "320"], "not WIDTHxHEIGHT"),
        (["--resize", "99999x10"], "from 16 to 8,192"),
        (["--lower-fps", "60"], "Choose a lower one"),
        (["--cameras", "top"], "cameras are: head, wrist"),
        (["--actions", "pose"], "kinematics"),
    ],
)
def test_an_edit_that_cannot_be_made_is_refused_with_advice(goodtake, source, tmp_path, options, words):
    done = goodtake("convert", source, tmp_path / "out", *options)
    assert done.status == 2 and words in done.err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("to", "edits", "copied"),
    [("lerobot-v3", {}, 4), ("zarr", {"resize": "32x24"}, 0), ("aloha-hdf5", {}, 0)],
)
def test_a_dry_run_foretells_the_conversion(source, tmp_path, to, edits, copied):
    forecast = library.convert(source, out := tmp_path / "out", to, dry_run=True, **edits)
    assert not list(tmp_path.iterdir()) and forecast["obstacles"] == []
    done, camera = library.convert(source, out, to, **edits), forecast["cameras"]["head"]
    assert (forecast["episodes"], forecast["frames"]) == (done["episodes"], done["frames"])
    assert (camera["copied"], camera["encoded"]) == (copied, 4 - copied)
    episode = library.open_dataset(out).episode(0)
    assert (
        forecast["columns"].keys() <= episode.columns.keys()
        and camera["width"] == episode.cameras["head"].width
    )
    if to == "aloha-hdf5":
        assert forecast["size_bytes"] == pytest.approx(sum(map(len, files_in(out).values())), rel=0.3)


def test_a_dry_run_names_all_that_is_in_the_way(goodtake, source, tmp_path):
    slow = write_dataset(
        tmp_path / "slow", [wide(make_episode(i, 60, fps=15.0)) for i in (5, 6)], "lerobot-v2.1"
    )
    next(slow.rglob("episode_000001.parquet")).unlink()
    done = goodtake("convert", source, slow, tmp_path, "--rename", "nose=head", "--dry-run", "--json")
    expected = (
        "already exists",
        "no 'nose' to rename",
        "--lower-fps 15",
        "--cameras head",
        "Episode 5: It would be skipped",
    )
    assert done.status == 1 and all(
        words in each for words, each in zip(expected, done.json["obstacles"], strict=True)
    )


def test_a_dry_run_of_an_export_changes_nothing_and_goes_past_pending_episodes(export, workspace, tmp_path):
    accepted_takes(workspace, range(3))
    forecast = export("v1", "--dry-run", "--validation", "30%", "--resize", "32x24")
    assert (forecast.status, forecast.json["splits"], forecast.json["frames"]) == (
        0,
        {"train": 2, "validation": 1},
        90,
    )
    assert not (tmp_path / "v1").exists() and "no delivery to top up" in export("v1", "--top-up").err
    accepted_takes(workspace, [3], fps=15.0, cameras=("top",))
    seal(workspace, make_episode(4))
    obstacles = export("v1", "--dry-run").json["obstacles"]
    assert all(
        words in each for words, each in zip(("pending", "--fps 15", "--rename"), obstacles, strict=True)
    )


def test_an_export_counts_rejected_takes_too_and_takes_ids(export, workspace, tmp_path):
    ids = [seal(workspace, make_episode(index)) for index in range(4)]
    # A flagged take joins no lot. Rejecting one that a lot had happened to draw would reopen the others.
    judge(workspace, [ids[1]], gate1="flag")
    review_all(workspace, bad=[ids[1]])
    accept(workspace, [ids[0], *ids[2:]])
    assert "Left out 1 of the episodes that were named" in export("v1", "--episodes", f"1-2,{ids[0][:8]}").out
    assert [each["id"] for each in manifest_in(tmp_path / "v1")["episodes"]] == [ids[0], ids[2]]
    assert "is accepted" in export("v2", "--episodes", "1").err


def test_a_customer_keeps_their_choices_until_told_otherwise(export, workspace, tmp_path):
    def choices(name, *options):
        done, order = export(name, "--customer", "Acme", *options), manifest_in(tmp_path / name)["order"]
        return order["format"], order["rename"], order["resize"], done.json["episodes"], done.json["notes"]

    accepted_takes(workspace, range(2))
    choices("v1", "--to", "groot", "--rename", "head=top", "--resize", "32x24", "--episodes", "0")
    *kept, notes = choices("v2")
    assert (
        kept == ["groot", {"head": "top"}, [32, 24], 2]
        and "As in delivery 1: --to groot --resize" in notes[0]
    )
    assert library.open_dataset(tmp_path / "v2").episode(0).cameras["top"].width == 32
    assert choices("v3", "--to", "lerobot-v3")[:3] == ("lerobot-v3", {"head": "top"}, [32, 24])
    export("others", "--customer", "Bolt")
    assert manifest_in(tmp_path / "others")["order"]["rename"] == {}
    assert choices("v4", "--afresh")[:3] == choices("v5")[:3] == ("lerobot-v3", {}, None)


def test_a_remembered_new_name_goes_when_its_signal_is_no_longer_asked_for(export, workspace, tmp_path):
    accepted_takes(workspace, [0])
    renames = "--rename", "signal.velocity=observation.speed", "--rename", "head=top"
    assert export("v1", "--customer", "Acme", "--with", "velocity", *renames).status == 0
    assert export("v2", "--customer", "Acme", "--with", "").status == 0
    assert manifest_in(tmp_path / "v2")["order"]["rename"] == {"head": "top"}


def test_options_from_before_choices_were_remembered_carry_over_only_on_request(export, workspace, tmp_path):
    older = "--customer", "Acme", "--to", "groot", "--fps", 15
    accepted_takes(workspace, [0])
    for index, (options, expected) in enumerate(
        [((), ("lerobot-v3", None)), (("--as-before",), ("groot", 15))], 1
    ):
        export(f"full-{index}", *older)
        accepted_takes(workspace, [index])
        done = export(f"more-{index}", "--customer", "Acme", "--top-up", *options)
        order = manifest_in(tmp_path / f"more-{index}")["order"]
        assert (order["format"], order["fps"]) == expected and "--to groot --lower-fps 15" in done.out
