"""The recipe that a delivery gets, and `goodtake verify --for`, which tests it against a training stack."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from goodtake import convert, open_dataset
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.delivery.trainers.table import STACKS
from goodtake.episodes.episode import ACTION, STATE, Column
from goodtake.robots.openarm import OPENARM_V2
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accept, seal
from testbed.episodes import make_episode, numbers_in, write_dataset

CAMERAS = ("right_wrist", "head", "left_wrist")
ARMS_NOT_GRIPPERS = ([True] * 7 + [False]) * 2


def openarm_episode(index, cameras=CAMERAS):
    """Sixteen values in degrees, of which the left arm's rest but for a trace of noise."""
    episode = make_episode(index, 24 + index, joints=16, cameras=cameras)
    names = tuple(f"{joint.name}.pos" for joint in OPENARM_V2.joints)
    gains = np.repeat(np.float32([0.004, 20]), 8)
    middle = np.float32(OPENARM_V2.to_lerobot((OPENARM_V2.lower_rad + OPENARM_V2.upper_rad) / 2))
    columns = {key: Column(each.values * gains + middle, names) for key, each in episode.columns.items()}
    return replace(episode, columns=columns, robot_type="bi_openarm_follower")


@pytest.fixture(scope="module")
def delivery(tmp_path_factory):
    root = tmp_path_factory.mktemp("trainers")
    with staffed_workspace(root / "workspace") as workspace:
        add_campaign(workspace)
        accept(workspace, [seal(workspace, openarm_episode(index)) for index in range(3)])
        return deliver(workspace, DeliveryOrder(campaigns=("cubes",)), root / "delivery").path


@pytest.fixture
def verify(goodtake):
    def run(path, stack, *options):
        outcome = goodtake("verify", path, "--for", stack, "--skip-lerobot", "--json", *options)
        assert outcome.status == bool(outcome.json["problems"])
        return " ".join(outcome.json["problems"])

    return run


def recipe_in(folder):
    return json.loads((folder / "recipe.json").read_text())


def edited(delivery, folder, edit):
    edit(recipe := recipe_in(delivery / "trainers"))
    (folder / "recipe.json").write_text(json.dumps(recipe))
    return "--recipe", folder


def test_an_earlier_delivery_loses_two_of_sixteen_values_in_openpi_until_it_has_a_recipe(tmp_path, goodtake):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-5.tar.xz") as archive:
        archive.extractall(
            tmp_path, (each for each in archive if each.name.startswith("delivery")), filter="data"
        )
    before = goodtake("verify", tmp_path / "delivery", "--for", "openpi")
    assert before.status == 1 and "--write-recipe" in before.out
    assert "Dropped: 2 of the 16 values of action (right_joint_7.pos, right_gripper.pos)" in before.out
    after = goodtake("verify", tmp_path / "delivery", "--for", "openpi", "--write-recipe", tmp_path / "new")
    assert after.status == 0 and "goodtake's model of openpi. Its own code did not run" in after.out
    assert {path.name for path in (tmp_path / "new").iterdir()} > {stack.script for stack in STACKS.values()}


def test_the_recipe_has_the_deliverys_own_shape_and_numpys_statistics(delivery):
    recipe = recipe_in(delivery / "trainers")
    openpi = recipe["openpi"]
    assert (openpi["delta_mask"], openpi["action_width"]) == (ARMS_NOT_GRIPPERS, 16)
    assert openpi["views"] == {
        "base_0_rgb": "head",
        "left_wrist_0_rgb": "left_wrist",
        "right_wrist_0_rgb": "right_wrist",
    }
    relative = {name: group["is_relative"] for name, group in recipe["groot"]["action"].items()}
    assert relative == {"left_arm": True, "left_gripper": False, "right_arm": True, "right_gripper": False}
    chunks = []
    for columns in (openarm_episode(index, ()).columns for index in range(3)):
        actions = np.pad(columns[ACTION].values, ((0, 49), (0, 0)), "edge")
        chunks += [
            actions[at : at + 50] - row * ARMS_NOT_GRIPPERS for at, row in enumerate(columns[STATE].values)
        ]
    chunks = np.concatenate(chunks, dtype=float)
    assert openpi["actions"]["mean"] == pytest.approx(chunks.mean(axis=0), abs=1e-5)
    assert openpi["actions"]["std"] == pytest.approx([0.1] * 8 + list(chunks.std(axis=0)[8:]))


@pytest.mark.parametrize("stack", STACKS)
def test_a_still_arm_blows_up_in_each_stack_but_for_the_recipe(delivery, tmp_path, verify, stack):
    assert verify(delivery, stack) == ""
    convert(delivery, tmp_path / "copy", STACKS[stack].format)
    assert "Blown up: 8 of the 16 values of observation.state (left_joint_1.pos" in verify(
        tmp_path / "copy", stack
    )
    assert verify(tmp_path / "copy", stack, "--recipe", delivery / "trainers") == ""


def test_lerobots_own_normaliser_agrees_with_the_model(delivery, tmp_path, goodtake):
    convert(delivery, tmp_path / "copy")
    for options in ((), ("--recipe", delivery / "trainers")):
        own, model = (
            goodtake("verify", tmp_path / "copy", "--for", "lerobot", "--json", *options, *skip).json
            for skip in ((), ("--skip-lerobot",))
        )
        assert (own["for"]["own_code"], model["for"]["own_code"]) == ("the normaliser of lerobot 0.6.1", None)
        assert bool(own["problems"]) == bool(model["problems"]) == (not options)
        for theirs, ours in zip(own["for"]["policies"], model["for"]["policies"], strict=True):
            assert theirs["largest_normalised"][ACTION] == pytest.approx(
                ours["largest_normalised"][ACTION], 1e-2
            )


@pytest.mark.parametrize(
    ("stack", "edit", "problem"),
    [
        ("openpi", lambda r: r["openpi"].update(action_width=15), "Dropped: 1 of the 16 values of action"),
        ("openpi", lambda r: r["openpi"]["views"].pop("base_0_rgb"), "Unmapped: the policy never sees head"),
        ("openpi", lambda r: r["openpi"]["actions"].update(mean=[900] * 16), "once normalised"),
        (
            "openpi",
            lambda r: r["openpi"]["actions"].update(std=[1]),
            "statistics of action have another width",
        ),
        ("groot", lambda r: r["groot"]["action"].pop("right_gripper"), "(right_gripper.pos) never come back"),
        ("groot", lambda r: r["groot"]["state"].pop("left_arm"), "the state has no such group"),
        (
            "groot",
            lambda r: r["groot"]["state"]["left_arm"].update(end=99),
            "modality.json has no state group",
        ),
        ("groot", lambda r: r["groot"].update(horizon=25), "Dropped: 1 of the episodes"),
        ("lerobot", lambda r: r["lerobot"].update(needs_floors=False), "Blown up"),
        ("act", lambda r: r.update(act_cameras=["top"]), "its camera top is missing"),
    ],
)
def test_a_wrong_recipe_fails(delivery, tmp_path, verify, stack, edit, problem):
    assert problem in verify(delivery, stack, *edited(delivery, tmp_path, edit))


def test_a_recipe_that_is_no_recipe_is_explained(delivery, tmp_path, goodtake):
    options = edited(delivery, tmp_path, lambda recipe: recipe["openpi"].update(horizon=10**9))
    outcome = goodtake("verify", delivery, "--for", "openpi", *options)
    assert outcome.status == 2 and "is no recipe: openpi.horizon" in outcome.err
    assert "Give --for" in goodtake("verify", delivery, *options).err


def test_no_script_beside_a_recipe_is_run(delivery, tmp_path, verify):
    options = edited(delivery, tmp_path, lambda recipe: None)
    for stack in STACKS.values():
        (tmp_path / stack.script).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        assert verify(delivery, stack.name, *options) == ""
    assert not (tmp_path / "ran").exists()


def test_stale_statistics_clip_diffusion_policy(tmp_path, verify):
    path = write_dataset(tmp_path / "set", [make_episode(index) for index in range(2)])
    assert verify(path, "lerobot") == ""
    stats = json.loads((path / "meta/stats.json").read_text())
    stats[ACTION]["max"][2] -= 0.05
    (path / "meta/stats.json").write_text(json.dumps(stats))
    problem = verify(path, "lerobot")
    assert "Clipped: 1 of the 6 values of action (joint_3.pos) come back off by up to 0.05." in problem
    assert problem.endswith("(For Diffusion Policy.)")


@pytest.mark.parametrize("actions", ["delta", "pose"])
def test_deltas_and_poses_are_not_made_deltas(delivery, tmp_path, goodtake, verify, actions):
    assert goodtake("convert", delivery, tmp_path / "set", "--actions", actions).status == 0
    assert verify(tmp_path / "set", "openpi", "--write-recipe", tmp_path / "new") == ""
    recipe = recipe_in(tmp_path / "new")
    assert recipe["openpi"]["delta_mask"] == [False] * 16
    assert not any(group["is_relative"] for group in recipe["groot"]["action"].values())
    assert verify(tmp_path / "set", "groot", "--recipe", tmp_path / "new") == ""
    assert ("Made deltas twice: 11 of the 16" in verify(tmp_path / "set", "openpi")) == (actions == "delta")


def test_a_fourth_camera_is_unmapped_in_openpi(tmp_path, verify):
    path = write_dataset(tmp_path / "set", [make_episode(cameras=(*CAMERAS, "side"))])
    assert "never sees side. Choose" in verify(path, "openpi", "--write-recipe", tmp_path / "new")
    assert verify(path, "groot", "--recipe", tmp_path / "new") == ""


def test_real_velocities_with_a_still_wrist_fit_with_a_recipe(real_data, tmp_path, verify):
    source = real_data / "cr5-banana-v21"
    assert "(joint_5) barely move" in verify(source, "lerobot")
    assert verify(source, "lerobot", "--write-recipe", tmp_path / "new") == ""
    assert recipe_in(tmp_path / "new")["openpi"]["delta_mask"] == [False] * 6


def test_two_so101_arms_without_names_get_four_groups(real_data, tmp_path):
    real = open_dataset(real_data / "bi-so101-tape-v21").episode(0)
    unnamed = replace(
        real, cameras={}, columns={key: Column(each.values) for key, each in real.columns.items()}
    )
    path = write_dataset(tmp_path / "set", [unnamed], "groot")
    groups, theirs = (
        json.loads((each / "meta/modality.json").read_text())
        for each in (path, real_data / "bi-so101-tape-v21")
    )
    assert list(groups["action"]) == ["arm_1", "gripper_1", "arm_2", "gripper_2"]
    assert (
        list(groups["action"].values()) == list(groups["state"].values()) == list(theirs["action"].values())
    )


def test_aloha_files_have_one_length_and_float32_and_read_back_as_they_were(tmp_path, verify):
    episodes = []
    for index, rows in enumerate((8, 5)):
        episode = make_episode(index, rows, joints=2)
        values = np.random.default_rng(index).normal(size=(2, rows, 2))
        columns = {
            STATE: Column(values[0], ("a.pos", "b.pos")),
            ACTION: Column(values[1], ("a.vel", "gripper")),
        }
        episodes.append(replace(episode, columns=columns | {"note": Column(np.array(["é"] * rows))}))
    result = convert(write_dataset(tmp_path / "set", episodes), tmp_path / "aloha", "aloha-hdf5")
    assert any("That adds 3 rows to 13" in note for note in result["notes"])
    with h5py.File(tmp_path / "aloha/episode_1.hdf5") as file:
        assert file["action"].dtype == file["observations/qpos"].dtype == np.float32
        assert list(file["is_pad"]) == [False] * 5 + [True] * 3
        assert file["action"][7] == pytest.approx([0, episodes[1].columns[ACTION].values[4, 1]])
        assert not file["observations/qvel"][5:].any()
        for name in ("observations/qpos", "observations/images/head"):
            assert len(file[name]) == 8 and (file[name][5:] == file[name][4]).all()
    back = open_dataset(tmp_path / "aloha").episode(1)
    assert back.columns.keys() == episodes[1].columns.keys()
    assert all(
        np.array_equal(each.values, episodes[1].columns[key].values) for key, each in back.columns.items()
    )
    assert numbers_in(back.cameras["head"]) == numbers_in(episodes[1].cameras["head"])
    assert verify(tmp_path / "aloha", "act", "--write-recipe", tmp_path / "new") == ""


def test_what_acts_loader_would_refuse_is_named(tmp_path, verify):
    (path := tmp_path / "set").mkdir()
    for index in range(2):
        with h5py.File(path / f"episode_{index}.hdf5", "w") as file:
            file.attrs["sim"] = False
            for name in ("action", "observations/qpos", "observations/qvel"):
                file[name] = np.random.default_rng(index).normal(size=(5 + index, 14))
            file["observations/images/top"] = np.zeros((5 + index, 48, 64, 3), np.uint8)
    problems = verify(path, "act")
    assert "/action is float64" in problems and "from 5 to 6 rows" in problems
    convert(path, tmp_path / "mended", "aloha-hdf5", task="Wipe")
    assert verify(tmp_path / "mended", "act") == ""


def test_the_recipe_follows_what_a_lead_says_the_actions_are(tmp_path, verify):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        (workspace.root / "goodtake.toml").write_text('[joints]\nactions = "changes"\n')
        add_campaign(workspace)
        accept(workspace, [seal(workspace, make_episode(index, 24)) for index in range(2)])
        path = deliver(workspace, DeliveryOrder(campaigns=("cubes",)), tmp_path / "delivery").path
    assert not any(recipe_in(path / "trainers")["openpi"]["delta_mask"])
    assert verify(path, "openpi") == ""


def test_groots_groups_of_actions_survive_becoming_deltas(real_data, tmp_path):
    convert(source := real_data / "gr1-sim-v20", tmp_path / "out", "groot", episodes="0", actions="delta")
    before, after = (
        json.loads((each / "meta/modality.json").read_text()) for each in (source, tmp_path / "out")
    )
    assert after["action"] == before["action"]


def test_an_import_says_that_it_leaves_paraphrases_out(tmp_path, goodtake):
    source = write_dataset(tmp_path / "source", [make_episode(rows=3, paraphrases=("Cube into bowl.",))])
    goodtake("init", tmp_path / "lab")
    imported = goodtake("import", source, "--campaign", "theirs", "--workspace", tmp_path / "lab")
    assert "paraphrases are not imported" in imported.out
