"""The web application of `goodtake view`: the library's pages for any dataset, with no workspace."""

import secrets
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from shlex import quote

from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from goodtake.base.errors import DamagedError, RefusedError
from goodtake.base.plurals import counted
from goodtake.datasets.browsing import MARK_FILTERS, ORDERS, DatasetBrowser, DatasetQuery
from goodtake.datasets.convert import require_outside_source
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.marking import mark_episodes, undo_marks
from goodtake.datasets.marks import NO_MARKS, EpisodeMarks, read_marks, usual_marks_path
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.joint_corrections import NO_CORRECTIONS
from goodtake.episodes.labels import EpisodeLabels, merged, stored_labels
from goodtake.qa.findings import Verdict
from goodtake.qa.trims import suggested_trim
from goodtake.web.clips import ClipCache
from goodtake.web.endpoints import page, post_route
from goodtake.web.episode_pages import (
    PAGE_SIZE,
    EpisodeCard,
    FilterField,
    LabelsRequest,
    SelectionRequest,
    UndoRequest,
    list_field,
    page_number,
    paging_of,
    thumbnail_of,
    thumbnail_response,
)
from goodtake.web.error_pages import ERROR_HANDLERS
from goodtake.web.guard import AccessGuard, seat_of
from goodtake.web.listening import serve_app
from goodtake.web.playback import playback_of

_THUMBNAILS_KEPT = 1_000


class _MarksRequest(LabelsRequest, SelectionRequest):
    left_out: bool | None = None
    kept_rows: tuple[int, int] | None = None


class _DatasetHandlers:
    """Answers the requests of a dataset's pages."""

    def __init__(self, browser: DatasetBrowser, marks_path: Path, scratch: Path) -> None:
        self._browser, self._marks_path, self._clips = browser, marks_path, ClipCache(scratch)
        self._open = lru_cache(4)(browser.episode)
        self._thumbnail = lru_cache(_THUMBNAILS_KEPT)(
            lambda index: thumbnail_of(partial(browser.episode, index))
        )

    def episodes(self, request: Request) -> Response:
        browser, marks = self._browser, read_marks(self._marks_path).in_force()
        was_checking, query = browser.is_checking, _query_of(request.query_params)
        found = browser.find(query, marks)
        skip = (page_number(request) - 1) * PAGE_SIZE
        cards = [self._card(index, marks.get(index, NO_MARKS)) for index in found[skip : skip + PAGE_SIZE]]
        orders = {order: order.replace("-", " ") for order in ORDERS}
        fields = [
            FilterField("text", "Words or index", query.text or "", kind="search"),
            list_field("status", "Verdict", query.verdict or "", Verdict),
            list_field("finding", "Finding", query.finding or "", browser.found_checks()),
            list_field("marks", "Marks", query.marks or "", list(MARK_FILTERS)),
            list_field("sort", "Sort by", query.order, orders, None),
        ]
        response = page(
            request,
            "dataset_library.html",
            fields=fields,
            more_fields=[],
            problem=None,
            notices=[],
            cards=cards,
            paging=paging_of(request, len(cards), len(found), skip + PAGE_SIZE < len(found)),
            browser=browser,
            is_checking=was_checking,
            verdicts=Counter(each.verdict for each in browser.report.episodes) if browser.report else None,
            marks=marks,
            marks_path=self._marks_path,
            convert_command=self._convert_command(),
        )
        browser.first_page_served.set()
        return response

    def episode(self, request: Request) -> Response:
        browser, index, log = self._browser, self._index(request), read_marks(self._marks_path)
        was_checking, result, marks = (
            browser.is_checking,
            browser.result(index),
            log.in_force().get(index, NO_MARKS),
        )
        labels, playback, damage = EpisodeLabels("", (), TaskOutcome.UNKNOWN, (), ()), None, None
        try:
            episode = self._open(index)
            labels = merged(stored_labels(episode), marks.labels(episode.fps))
            playback = playback_of(
                episode,
                result.findings if result else (),
                f"/library/{index}/cameras",
                suggested_trim(result.gates, episode.duration_s) if result else None,
                corrections=browser.report.corrections if browser.report else NO_CORRECTIONS,
            )
        except DamagedError as error:
            damage = str(error)
        return page(
            request,
            "dataset_episode.html",
            browser=browser,
            is_checking=was_checking,
            index=index,
            result=result,
            marks=marks,
            labels=labels,
            playback=playback,
            damage=damage,
            edits=[(number, edit) for number, edit in enumerate(log.edits, 1) if index in edit.episodes],
        )

    def video(self, request: Request) -> Response:
        index = self._index(request)
        return self._clips.response(request, str(index), self._open(index))

    def thumbnail(self, request: Request) -> Response:
        return thumbnail_response(self._thumbnail(self._index(request)))

    def progress(self, _: Request) -> Response:
        return JSONResponse({"is_checking": self._browser.is_checking, "progress": self._browser.progress})

    def mark(self, request: Request, given: _MarksRequest) -> dict[str, object]:
        keys = [str(self._index(request))] if request.path_params else given.chosen(self._matching)
        if not all(key.isdecimal() for key in keys):
            raise RefusedError("Episodes are chosen by their indices. Load the page again.")
        number, message = mark_episodes(
            self._browser.dataset,
            self._marks_path,
            [int(key) for key in keys],
            given.labels(),
            left_out=given.left_out,
            kept_rows=given.kept_rows,
        )
        return {"message": message, "edit": number}

    def count(self, _: Request, given: SelectionRequest) -> dict[str, object]:
        return {"count": len(given.chosen(self._matching))}

    def undo(self, _: Request, given: UndoRequest) -> dict[str, object]:
        return {"message": undo_marks(self._marks_path, given.edit)}

    def _index(self, request: Request) -> int:
        index: int = request.path_params["index"]
        if index not in self._browser.dataset.indices:
            raise HTTPException(404)
        return index

    def _matching(self, search: str) -> list[str]:
        found = self._browser.find(_query_of(QueryParams(search)), read_marks(self._marks_path).in_force())
        return [str(index) for index in found]

    def _convert_command(self) -> str:
        dataset = self._browser.dataset
        words = ["goodtake convert", quote(str(dataset.path)), "NEW_FOLDER"]
        if self._marks_path != usual_marks_path(dataset.path):
            words.append(f"--marks {quote(str(self._marks_path))}")
        if dataset.options.fps:
            words.append(f"--fps {dataset.options.fps:g}")
        return " ".join(words + ["--swap-red-blue"] * dataset.options.swap_red_blue)

    def _card(self, index: int, marks: EpisodeMarks) -> EpisodeCard:
        outline, result = self._browser.outline(index), self._browser.result(index)
        is_trimmed = marks.kept_rows not in (None, (0, outline.rows))
        badges = [result.verdict] if result else []
        score = result and result.shown_score
        return EpisodeCard(
            key=str(index),
            name=f"Episode {index}",
            instruction=outline.damage or marks.instruction or outline.instruction,
            duration_s=outline.duration_s,
            badges=[*badges, *(["left out"] * bool(marks.left_out)), *(["trimmed"] * is_trimmed)],
            facts=[counted(outline.rows, "frame"), *([] if score is None else [f"score {score:.2f}"])],
            findings=result.findings if result else (),
        )


def make_dataset_app(browser: DatasetBrowser, marks_path: Path, token: str, scratch: Path) -> Starlette:
    """Build the application for one dataset, which only the holder of `token` may use."""
    handlers = _DatasetHandlers(browser, marks_path, scratch)
    app = Starlette(
        routes=[
            Route("/", lambda _: RedirectResponse("/library", 303)),
            Route("/progress", handlers.progress),
            Route("/library", handlers.episodes),
            post_route("/library/count", SelectionRequest, handlers.count),
            post_route("/library/labels", _MarksRequest, handlers.mark),
            post_route("/library/undo", UndoRequest, handlers.undo),
            Route("/library/{index:int}", handlers.episode),
            Route("/library/{index:int}/thumbnail", handlers.thumbnail),
            Route("/library/{index:int}/cameras/{number:int}", handlers.video),
            post_route("/library/{index:int}/labels", _MarksRequest, handlers.mark),
            Mount("/static", StaticFiles(packages=[("goodtake.web", "static")])),
        ],
        middleware=[Middleware(AccessGuard, token=token, seat=seat_of(marks_path.resolve(), ""))],
        exception_handlers=ERROR_HANDLERS,
    )
    app.state.menu = {"/library": "Episodes"}
    return app


def serve_dataset(
    dataset: DatasetReader,
    marks_path: Path | None,
    config: Path | None,
    *,
    port: int = 0,
    announce: Callable[[str], None],
) -> None:
    """Serve a dataset's pages on loopback until Ctrl-C, and pass their link to `announce`."""
    marks_path = marks_path or usual_marks_path(dataset.path)
    require_outside_source(dataset.path, marks_path)
    read_marks(marks_path)  # Refuses a damaged file now.
    browser, token = DatasetBrowser(dataset, config), secrets.token_urlsafe(24)
    with tempfile.TemporaryDirectory(prefix="goodtake-view-") as scratch, browser.checking():
        app = make_dataset_app(browser, marks_path, token, Path(scratch))
        serve_app(app, port=port, link_path=f"/?token={token}", announce=announce)


def _query_of(parameters: QueryParams) -> DatasetQuery:
    names = ("status", "finding", "marks", "text")
    verdict, finding, marks, text = (parameters.get(name) or None for name in names)
    return DatasetQuery(verdict, finding, marks, text, parameters.get("sort") or ORDERS[0])
