"""Encodes and decodes the video of upcoming episodes in workers, while one writer adds episodes in order."""

import shutil
import uuid
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.base.workers.pool import run_each
from goodtake.datasets.formats.prepared_video import PreparedVideo, VideoRequest, prepare_videos
from goodtake.datasets.formats.writer import DatasetWriter
from goodtake.episodes.episode import Episode

_WORTH_WORKERS_S = 10.0
"""The remaining video work above which workers are started. A writer alone already decodes on several
threads.
"""


@dataclass(frozen=True)
class Prefetched:
    """The video that a worker prepared for one episode. If it is empty, the writer does the work itself."""

    videos: Mapping[str, PreparedVideo] = field(default_factory=dict)
    folder: Path | None = None
    crashed: bool = False

    def require_readable(self) -> None:
        """Raise DamagedError if preparing this episode killed its worker."""
        if self.crashed:
            raise DamagedError("Reading it crashed the process, or used up the memory.")


def prefetch_episodes[J](
    writer: DatasetWriter,
    jobs: Sequence[J],
    open_it: Callable[[J], Episode],
    sources: Sequence[Path],
    ray: str | None,
    fetch_s: float = 0.0,
) -> Generator[tuple[J, Prefetched]]:
    """Yield each job in order with its prepared video, for the caller to add to the writer.

    The first episode decides what the writer requests, so it is done without workers; so are the rest, for as
    long as they are quick. `open_it` reads an episode from one of `sources`, and downloading one takes about
    `fetch_s`.
    """
    for done, job in enumerate(jobs):
        if writer.episodes and (
            ray or (writer.video_cpu_s + fetch_s) * (len(jobs) - done) > _WORTH_WORKERS_S
        ):
            break
        yield job, Prefetched()
    else:
        return
    work = partial(_work, open_it, dict(writer.video_requests), scratch := writer.scratch.absolute())
    job_s, paths = writer.video_cpu_s + fetch_s, (*sources, scratch)
    with closing(
        run_each(work, jobs[done:], Prefetched(crashed=True), job_s, ray=ray, paths=paths)
    ) as results:
        for job, prefetched in results:
            yield job, prefetched
            if prefetched.folder:
                shutil.rmtree(prefetched.folder)


def _work[J](
    open_it: Callable[[J], Episode], video_requests: Mapping[str, VideoRequest], scratch: Path, job: J
) -> Prefetched:
    (folder := scratch / uuid.uuid4().hex).mkdir()
    try:
        return Prefetched(prepare_videos(open_it(job), video_requests, folder), folder)
    except GoodtakeError:  # The writer meets it too, in its turn, and knows what to do.
        return Prefetched(folder=folder)
