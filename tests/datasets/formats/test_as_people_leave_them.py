"""LeRobot datasets whose metadata and files disagree, or that are simply unusual."""

import json
import shutil

import av
import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.episode import ACTION, STATE, Subtask
from testbed.converting import convert
from testbed.episodes import number_in, numbered_image, numbers_in
from testbed.peers import load_in_lerobot
from tests.support import foreign
from tests.support.foreign import HEAD, assert_holds, converted, edit_parquet, edited_json, says, write_v21


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    convert(write_v21(folder / "v2"), folder / "v3")
    return folder


@pytest.fixture(params=["v2", "v3"])
def source(request, originals, tmp_path):
    return shutil.copytree(originals / request.param, tmp_path / request.param)


def only(version):
    return pytest.mark.parametrize("source", [version], indirect=True)


def change_info(root, **entries):
    with edited_json(root / "meta/info.json") as info:
        info.update(entries)


def change_feature(root, key, **entries):
    with edited_json(root / "meta/info.json") as info:
        info["features"][key].update(entries)


def drop_columns(root, *keys):
    edit_parquet(root.glob("data/*/*"), lambda columns: [columns.pop(key) for key in keys])


def rename_camera(root, key):
    with edited_json(root / "meta/info.json") as info:
        info["features"][key] = info["features"].pop(HEAD)


def leave_strays(root):
    for path in [*root.glob("data/*/*"), *root.rglob("*.mp4")][::3]:
        shutil.copy(path, path.with_stem(f"{path.stem} copy"))
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7")
    (root / "data/.DS_Store").write_bytes(b"\0")


def leave_image(root, key):
    (folder := root / f"images/{key}/episode_000000").mkdir(parents=True)
    cv2.imwrite(str(folder / "frame_000000.png"), numbered_image(0))


def add_byte_order_marks(root):
    for path in root.glob("meta/*.json*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))


SPOILS = {
    "wrong totals": (lambda root: change_info(root, total_episodes=7, total_frames=5), "total_frames as 5"),
    "wrong templates": (
        lambda root: change_info(root, data_path="x/{nope}.parquet", video_path="{0}"),
        "video_path",
    ),
    "wrong version": (
        lambda root: change_info(root, codebase_version="v3.0" if root.name == "v2" else "2.1"),
        "version",
    ),
    "no rate": (lambda root: change_info(root, fps=None), "from the timestamps: 30 Hz"),
    "rate as text": (lambda root: change_info(root, fps="30"), None),
    "data folder renamed": (lambda root: (root / "data").rename(root / "Data old"), "Some rows are not"),
    "videos folder renamed": (lambda root: (root / "videos").rename(root / "video"), "video_path"),
    "camera key renamed": (lambda root: rename_camera(root, "observation.image.head"), f"read from {HEAD}"),
    "camera folder renamed": (
        lambda root: (old := next(root.rglob(HEAD))).rename(old.with_name("cam0")),
        "from cam0",
    ),
    "camera declared as uint8": (lambda root: change_feature(root, HEAD, dtype="uint8"), "with dtype uint8"),
    "camera declared as images": (lambda root: change_feature(root, HEAD, dtype="image"), "with dtype image"),
    "camera with only a key": (
        lambda root: change_feature(root, HEAD, dtype=None, shape=None, info=None),
        "read from its video files",
    ),
    "undeclared camera": (
        lambda root: shutil.copytree(old := next(root.rglob(HEAD)), old.with_name("observation.images.top")),
        "videos of observation.images.top, which meta/info.json does not declare",
    ),
    "undeclared videos elsewhere": (
        lambda root: foreign.write_mp4(root / "video/side/episode_0.mp4", range(3)),
        "video/ holds pictures that no camera is read from: side",
    ),
    "undeclared images": (
        lambda root: leave_image(root, "observation.images.top"),
        "images/ holds pictures that no camera is read from: observation.images.top",
    ),
    "images that the recorder has encoded": (lambda root: leave_image(root, HEAD), None),
    "another codec": (
        lambda root: change_feature(root, HEAD, info=None, video_info={"video.codec": "av1"}),
        "is h264",
    ),
    "another size": (lambda root: change_feature(root, HEAD, shape=[3, 480, 640]), "but is 64x64"),
    "another width": (lambda root: change_feature(root, STATE, shape=[6]), "its rows are [4]"),
    "nested names": (
        lambda root: change_feature(root, STATE, names={"motors": [["a", "b", "c", "d"]]}),
        None,
    ),
    "no bookkeeping": (
        lambda root: drop_columns(root, "frame_index", "index", "timestamp", "episode_index", "task_index"),
        "rows lack",
    ),
    "stray files": (leave_strays, "copy.parquet"),
    "byte order marks": (add_byte_order_marks, None),
    "no list of tasks": (lambda root: next(root.glob("meta/tasks.*")).unlink(), None),
    "one row group": (lambda root: edit_parquet(root.glob("data/*/*"), lambda columns: None), None),
    "row groups across episodes": (
        lambda root: edit_parquet(root.glob("data/*/*"), lambda columns: None, row_group_size=5),
        None,
    ),
}


@pytest.mark.parametrize("spoil", SPOILS)
def test_trap_16_it_converts_whole_and_says_what_was_wrong(source, spoil):
    change, words = SPOILS[spoil]
    change(source)
    result, output = converted(source)
    assert_holds(output, [0, 1, 2])
    assert output.episode(0).columns[STATE].names == ("a", "b", "c", "d")
    assert says(result, words) if words else not result.notes


def test_a_camera_with_a_wrong_dtype_is_not_called_dropped_and_lerobot_loads_the_copy(source):
    change_feature(source, HEAD, dtype="uint8")
    result, output = converted(source)
    assert len(result.notes) == 1
    assert number_in(load_in_lerobot(output.path)[foreign.ROWS + 2][HEAD]) == foreign.numbers_of(1)[2]


def test_a_camera_with_a_wrong_dtype_and_no_files_is_called_dropped(source):
    change_feature(source, HEAD, dtype="uint8")
    shutil.rmtree(source / "videos")
    assert says(converted(source)[0], "dropped", HEAD)


@only("v2")
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda root: foreign.video_file(root, 1).unlink(), "episode_000001.mp4 is missing"),
        (
            lambda root: foreign.cut_short(foreign.video_file(root, 1)),
            "cut short or its recorder never finalised",
        ),
        (lambda root: foreign.video_file(root, 1).write_bytes(b""), "it is empty"),
        (
            lambda root: foreign.video_file(root, 1).write_text(
                "version https://git-lfs.github.com/spec/v1\n"
            ),
            "git lfs pull",
        ),
        (
            lambda root: foreign.cut_short(
                foreign.write_mp4(foreign.video_file(root, 1), range(12), muxer={"movflags": "faststart"}),
                0.9,
            ),
            "cut short",
        ),
        (lambda root: foreign.write_mp4(foreign.video_file(root, 1), range(12), size=(32, 32)), "is 32x32"),
        (lambda root: foreign.rows_file(root, 1).unlink(), "episode_000001.parquet is missing"),
        (
            lambda root: foreign.cut_short(foreign.rows_file(root, 1)),
            "episode_000001.parquet cannot be read as parquet: it has no footer",
        ),
        (
            lambda root: pq.write_table(pq.read_table(path := foreign.rows_file(root, 1))[:0], path),
            "has no rows",
        ),
        (
            lambda root: edit_parquet([foreign.rows_file(root, 1)], lambda columns: columns[ACTION][3].pop()),
            "unequal lengths",
        ),
    ],
)
def test_a_damaged_episode_is_listed_with_its_cause(source, damage, words):
    damage(source)
    result, output = converted(source)
    assert [skip.index for skip in result.skipped] == [1]
    assert words in result.skipped[0].reason
    assert_holds(output, [0, 2])


@only("v2")
@pytest.mark.parametrize("to", ["lerobot-v3", "zarr", "aloha-hdf5"])
def test_packets_that_do_not_decode_are_not_passed_on(source, to):
    packet = foreign.packets_in(path := foreign.video_file(source, 1))[0]
    path.write_bytes(path.read_bytes().replace(packet, b"\xff" * len(packet)))
    assert [skip.index for skip in converted(source, to)[0].skipped] == [1]


@only("v2")
def test_a_leftover_episode_is_a_stray_but_one_that_the_total_counts_is_read(source):
    lines = (path := source / "meta/episodes.jsonl").read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:2]) + lines[2][:20])
    assert open_dataset(source).indices == [0, 1, 2]
    change_info(source, total_episodes=2)
    result, output = converted(source)
    assert_holds(output, [0, 1])
    assert says(result, "belong to no episode", "episode_000002.parquet")


@only("v2")
def test_a_backup_inside_never_stands_in_for_lost_videos(source):
    shutil.copytree(source, source.with_name("backup"))
    shutil.rmtree(source / "videos")
    source.with_name("backup").rename(source / "backup")
    result, output = converted(source)
    assert not output.episode(0).cameras
    assert says(result, HEAD, "no files") and says(result, "of their own", "backup")


@only("v2")
def test_rows_out_of_order_get_their_own_pictures(source):
    edit_parquet(source.glob("data/*/*"), lambda columns: [column.reverse() for column in columns.values()])
    assert_holds(converted(source)[1], [0, 1, 2])


@only("v2")
def test_a_video_that_ran_on_or_ran_faster_is_matched_by_time(source):
    foreign.write_mp4(foreign.video_file(source, 1), foreign.numbers_of(1, 15))
    foreign.write_mp4(
        foreign.video_file(source, 2), [n for number in foreign.numbers_of(2) for n in (number, 9)], fps=60
    )
    result, output = converted(source)
    assert_holds(output, [0, 1, 2])
    assert says(result, "matched by time", "episodes 1, 2")


def test_idle_rows_cut_from_the_start_while_the_video_was_left_whole(source):
    for path in source.glob("data/*/*"):
        table = pq.read_table(path)
        pq.write_table(table.filter(table["frame_index"].to_numpy() >= 5), path)
    assert numbers_in(converted(source)[1].episode(1).cameras["head"]) == foreign.numbers_of(1)[5:]


@only("v2")
@pytest.mark.parametrize("odd", ["joints", "size"])
def test_an_odd_first_episode_does_not_cost_the_others(source, odd):
    if odd == "size":
        foreign.write_mp4(foreign.video_file(source, 0), range(12), size=(32, 32))
    else:
        edit_parquet([foreign.rows_file(source, 0)], lambda columns: [row.pop() for row in columns[STATE]])
    result, output = converted(source, task="Unused.")
    assert [skip.index for skip in result.skipped] == [0] and says(result, "--task is not used")
    assert_holds(output, [1, 2])


@only("v3")
def test_a_table_of_episodes_with_wrong_files_ends_and_order(source):
    def spoil(columns):
        columns["data/file_index"] = [0, 4, 4]
        columns[f"videos/{HEAD}/to_timestamp"] = [
            end_s - 1 / 30 for end_s in columns[f"videos/{HEAD}/to_timestamp"]
        ]
        for column in columns.values():
            column.reverse()

    edit_parquet(source.glob("meta/episodes/*/*"), spoil)
    result, output = converted(source)
    assert_holds(output, [0, 1, 2])
    assert says(result, "found by episode_index") and says(result, "wrong frames")


@only("v3")
def test_an_episode_short_of_frames_does_not_borrow_its_neighbours(source):
    def spoil(columns):
        columns[f"videos/{HEAD}/to_timestamp"][0] = columns[f"videos/{HEAD}/from_timestamp"][1] = 11 / 30

    edit_parquet(source.glob("meta/episodes/*/*"), spoil)
    assert [skip.index for skip in converted(source)[0].skipped] == [0]


@pytest.mark.parametrize(
    ("options", "copied"),
    [
        ({"encoder": foreign.H264_B_FRAMES}, True),
        ({"encoder": foreign.AV1}, True),
        ({"encoder": foreign.MPEG4}, False),
        ({"size": (65, 47)}, True),
        ({"fps": 29.97}, True),
        ({"fps": 12.5, "sound": True}, True),
    ],
    ids=str,
)
def test_unusual_video_is_copied_where_it_can_be_and_lerobot_finds_each_frame(tmp_path, options, copied):
    source = write_v21(tmp_path / "in", rows=21, **options)
    result, output = converted(source)
    assert_holds(output, [0, 1, 2], rows=21)
    assert [number_in(row[HEAD]) for row in load_in_lerobot(output.path)] == [
        n for i in range(3) for n in foreign.numbers_of(i, 21)
    ]
    assert (
        foreign.packets_in(*output.path.rglob("*.mp4")) == foreign.packets_in(*sorted(source.rglob("*.mp4")))
    ) == copied
    assert says(result, "sound") == ("sound" in options)
    assert_holds(converted(output.path, "lerobot-v2.1")[1], [0, 1, 2], rows=21)


@pytest.mark.parametrize("first", [foreign.AV1, foreign.FAST_H264], ids=["av1", "h264"])
def test_episodes_encoded_differently_come_out_in_one_codec(tmp_path, first):
    source = write_v21(tmp_path / "in", encoder=first)
    foreign.write_mp4(foreign.video_file(source, 1), foreign.numbers_of(1), foreign.H264_B_FRAMES)
    _, output = converted(source)
    assert_holds(output, [0, 1, 2])
    assert (
        len({av.open(str(path)).streams.video[0].codec_context.name for path in output.path.rglob("*.mp4")})
        == 1
    )


def test_state_and_action_under_other_keys_or_in_parts(source):
    def split(columns):
        state = np.float32(columns.pop(STATE))
        columns |= {"observation.state.arm": list(state[:, :3]), "observation.state.gripper": state[:, 3]}
        columns |= {"observation.state.arm.velocities": list(state), "actions": columns.pop(ACTION)}

    edit_parquet(source.glob("data/*/*"), split)
    result, output = converted(source)
    assert_holds(output, [0, 1, 2])
    assert output.episode(0).columns[STATE].names == ("arm.0", "arm.1", "arm.2", "gripper")
    assert "actions" in output.episode(0).columns and says(result, "no column action", "from actions")


@pytest.mark.parametrize(
    ("key", "written"), [("observation.image", "observation.image"), ("image", "observation.images.image")]
)
def test_a_camera_keeps_its_key_if_a_policy_would_find_it(source, key, written):
    rename_camera(source, key)
    assert load_in_lerobot(converted(source)[1].path).meta.camera_keys == [written]


@only("v2")
@pytest.mark.parametrize("kept", ["bytes", "path", "array"])
def test_pictures_in_the_rows(source, kept):
    def add_pictures(columns):
        pictures = [numbered_image(number) for number in foreign.numbers_of(columns["episode_index"][0])]
        files = {
            f"images/{index}.png": cv2.imencode(".png", p[..., ::-1])[1].tobytes()
            for index, p in zip(columns["index"], pictures, strict=True)
        }
        for name, content in files.items():
            (source / name).write_bytes(content)
        cells = [
            {"bytes": content if kept == "bytes" else None, "path": name} for name, content in files.items()
        ]
        columns[HEAD] = [picture.tolist() for picture in pictures] if kept == "array" else cells

    (source / "videos").rename(source / "images")
    change_feature(source, HEAD, dtype="image")
    edit_parquet(source.glob("data/*/*"), add_pictures)
    assert_holds(converted(source)[1], [0, 1, 2])


@only("v2")
def test_tasks_that_change_nulls_text_and_columns_that_cannot_be_carried(source):
    def vary(columns):
        columns["task_index"][6:] = [2] * 6
        columns[STATE][0] = None
        columns |= {
            "remark": ["fine"] * 11 + [None],
            "boxes": [[1.0] * row for row in range(12)],
            "subtask_index": [0] * 4 + [1] * 8,
        }

    edit_parquet(source.glob("data/*/*"), vary)
    (source / "meta/subtasks.jsonl").write_text(
        "".join(json.dumps({"subtask": text}) + "\n" for text in ("reach", "lift"))
    )
    result, output = converted(source)
    dataset = load_in_lerobot(output.path)
    assert [dataset[row]["task"] for row in (5, 6)] == ["task 0", "task 2"]
    assert (dataset[0]["remark"], dataset[11]["remark"]) == ("fine", "")
    assert dataset[0][STATE].isnan().all() and np.isfinite(dataset.meta.stats[STATE]["std"]).all()
    assert output.episode(0).subtasks == (Subtask("reach", 0, 4), Subtask("lift", 4, 12))
    assert says(result, "Left out", "boxes") and says(result, "NaN", STATE)


@only("v2")
@pytest.mark.parametrize(("flag", "task"), [(None, "v2"), ("Fold it.", "Fold it.")])
def test_no_task_anywhere(source, flag, task):
    for name in ("tasks", "episodes"):
        (source / f"meta/{name}.jsonl").unlink()
    result, output = converted(source, task=flag)
    assert output.episode(2).task == task
    assert says(result, "--task") == (flag is None)


@only("v3")
def test_v3_with_a_file_of_rows_for_each_episode_and_no_episode_index(source):
    [joined] = source.glob("data/*/*")
    table, indices = pq.read_table(joined), open_dataset(source).indices
    wanted = [open_dataset(source).episode(index).columns[STATE].values for index in indices]
    for index in indices:
        own = table.filter(table["episode_index"].to_numpy() == index).drop_columns("episode_index")
        pq.write_table(own, source / f"data/episode_{index:06d}.parquet")
    joined.unlink()
    change_info(source, data_path="data/episode_{episode_index:06d}.parquet")
    for index, state in zip(indices, wanted, strict=True):
        np.testing.assert_array_equal(open_dataset(source).episode(index).columns[STATE].values, state)
