"""Writes ALOHA's HDF5 format, which ACT trains on, with one file for each episode."""

from pathlib import Path

import cv2
import h5py
import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.datasets.formats.description import (
    ATTRIBUTE,
    NOTE,
    ColumnDescription,
    DatasetDescription,
    EpisodeDescription,
)
from goodtake.datasets.formats.hdf5.aloha_reader import ACT_FPS, KEYS
from goodtake.datasets.formats.hdf5.padding import IS_PAD, pad_file, rate_actions
from goodtake.datasets.formats.outcomes import success_metadata
from goodtake.datasets.formats.writer import DatasetWriter, WriteOptions, safe_names
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import ACTION, STATE, Episode
from goodtake.episodes.video import Video
from goodtake.episodes.video_files import exactly, one_picture_a_row

_JPEG_QUALITY = 95


class AlohaWriter(DatasetWriter):
    """Writes `episode_N.hdf5` files, with raw or JPEG images."""

    def __init__(self, folder: Path, options: WriteOptions) -> None:
        super().__init__(folder, options)
        self._lengths: set[int] = set()

    @classmethod
    def require_holdable(cls, episode: Episode) -> None:
        if lacking := [key for key in (STATE, ACTION) if key not in episode.columns]:
            raise DamagedError(f"Episode {episode.index} has no {lacking[0]}, which ALOHA's format needs.")

    def _write(self, episode: Episode) -> None:
        staged = self.scratch / "episode.hdf5"
        # Through a Python file, a full disk is an OSError. HDF5's own driver can crash on closing after one.
        with staged.open("w+b") as raw, h5py.File(raw, "w") as file:
            description = DatasetDescription(
                fps=episode.fps,
                robot_type=episode.robot_type,
                columns=self._write_columns(file, episode),
                cameras=self._write_cameras(file, episode),
                episodes=[EpisodeDescription.of(episode)],
            )
            file.attrs.update(
                {
                    "sim": episode.simulated,
                    "compress": self.options.jpeg,
                    ATTRIBUTE: description.model_dump_json(),
                    **{key: mark for key, mark in success_metadata(episode).items() if mark is not None},
                }
            )
        staged.rename(self.folder / f"episode_{self.episodes}.hdf5")
        self._lengths.add(episode.rows)

    def _write_columns(self, file: h5py.File, episode: Episode) -> dict[str, ColumnDescription]:
        usual = {key: name for name, key in KEYS.items()} | {"base_action": "base_action"}
        described = {}
        for key, plain in safe_names(key for key in episode.columns if key != ROW_TASK).items():
            name, values = usual.get(key, f"extra/{plain}"), episode.columns[key].values
            if key in (STATE, ACTION) and (values.dtype != np.float32 or values.ndim != 2):
                file[name] = values.reshape(len(values), -1).astype(np.float32)
                self.note_on_episode(
                    f"ACT needs rows of float32 in /{name}, so the original is /extra/{plain}"
                )
                name = f"extra/{plain}"
            file[name] = values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
            described[name] = ColumnDescription(key=key, names=episode.columns[key].names)
        if "observations/qvel" not in described:
            state = episode.columns[STATE].values.astype(np.float32)
            file["observations/qvel"] = (
                np.gradient(state, axis=0) * episode.fps if len(state) > 1 else 0 * state
            )
            self.note_on_episode(
                "ACT's loader reads /observations/qvel, so it was derived from the positions"
            )
        return described

    def _write_cameras(self, file: h5py.File, episode: Episode) -> dict[str, str]:
        file.require_group("observations/images")
        described, jpegs = {}, {}
        for name, plain in safe_names(episode.cameras).items():
            video = one_picture_a_row(episode.cameras[name], episode.time_s)
            self.note_on_video(name, video is not episode.cameras[name])
            stored = f"observations/images{'_depth' * video.is_depth}/{plain}"
            described[stored] = name
            if self.options.jpeg and not video.is_depth:
                jpegs[stored] = _as_jpegs(video, episode.rows)
                continue
            shape = (video.height, video.width) if video.is_depth else (video.height, video.width, 3)
            array = file.create_dataset(
                stored,
                (episode.rows, *shape),
                np.uint16 if video.is_depth else np.uint8,
                chunks=(1, *shape),
                maxshape=(None, *shape),
            )
            for row, image in enumerate(exactly(episode.rows, video)):
                array.id.write_direct_chunk((row, *[0] * len(shape)), np.ascontiguousarray(image))
        if jpegs:
            # In the order that h5py lists the cameras, which is the one that a loader can know.
            lengths = np.array([[len(jpeg) for jpeg in jpegs[stored]] for stored in sorted(jpegs)])
            file["compress_len"] = lengths.astype(np.float32)
            longest = int(lengths.max())
            for stored, pictures in jpegs.items():
                array = file.create_dataset(stored, (episode.rows, longest), np.uint8, chunks=(1, longest))
                for row, jpeg in enumerate(pictures):
                    array.id.write_direct_chunk((row, 0), jpeg.ljust(longest, b"\0"))
        return described

    def _finish(self, first: Episode) -> None:
        self.note(NOTE)
        if first.fps != ACT_FPS:
            self.note(f"ACT assumes {ACT_FPS} Hz: set its DT to 1/{first.fps:g}")
        if len(self._lengths) > 1 and self.options.jpeg:
            self.note(
                "The episodes differ in length, and are not padded: the original ACT reads no JPEG anyway"
            )
        elif len(self._lengths) > 1:
            self._pad(first)
        if not self.options.jpeg and first.cameras:
            self.note("Pictures are raw, as the original ACT needs. `goodtake convert --jpeg` shrinks them")
        self.note_splits_not_held()

    def _pad(self, first: Episode) -> None:
        rows, zeroed = max(self._lengths), rate_actions(first)
        for number in range(self.episodes):
            pad_file(self.folder / f"episode_{number}.hdf5", rows, zeroed)
        added = rows * self.episodes - self.frames
        self.note(
            f"ACT needs episodes of one length, so each is padded to {rows:,} rows, with the robot "
            f"standing still. That adds {added:,} rows to {self.frames:,}. /{IS_PAD} marks them, and "
            "goodtake's reader skips them"
        )


def _as_jpegs(video: Video, rows: int) -> list[bytes]:
    """Encode each frame as JPEG, passing RGB to OpenCV unswapped, as ALOHA's recorder does."""
    quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
    return [cv2.imencode(".jpg", image, quality)[1].tobytes() for image in exactly(rows, video)]
