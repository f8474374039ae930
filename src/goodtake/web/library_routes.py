"""The HTTP routes of a workspace's library: the list of episodes, each episode's page, and their labels."""

from contextlib import ExitStack
from functools import lru_cache

from pydantic import BaseModel, ConfigDict
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.sealed import open_episode
from goodtake.qa.joint_settings import read_corrections
from goodtake.qa.proposals.progress import progress_of
from goodtake.review import browsing, labelling, library
from goodtake.review.decisions import REASONS
from goodtake.review.library import EpisodeSummary, SearchResult
from goodtake.review.moving import move_episode
from goodtake.review.search import PURGED, left_out_sentence
from goodtake.web.endpoints import lead_of, page, post_route
from goodtake.web.episode_pages import (
    PAGE_SIZE,
    EpisodeCard,
    LabelsRequest,
    SelectionRequest,
    UndoRequest,
    page_number,
    paging_of,
    thumbnail_of,
    thumbnail_response,
)
from goodtake.web.library_search import query_of, search_fields
from goodtake.web.playback import playback_of

_THUMBNAILS_KEPT = 1_000


class _EpisodeLabelsRequest(LabelsRequest):
    seen: int


class _SelectionLabelsRequest(LabelsRequest, SelectionRequest):
    pass


class _RevealRequest(BaseModel):
    pass


class _MoveRequest(BaseModel):
    """A form with a field `cell.AXIS` for each axis."""

    model_config = ConfigDict(extra="allow")

    why: str = ""

    @property
    def cell(self) -> dict[str, str]:
        return {key.removeprefix("cell."): str(value) for key, value in (self.model_extra or {}).items()}


class _NoPictureError(Exception):
    """Carries the words that stand in for a thumbnail past the cache, since the files may come back."""


class _LibraryHandlers:
    """Answers the library's requests."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._jpeg = lru_cache(_THUMBNAILS_KEPT)(self._make_jpeg)

    def episodes(self, request: Request) -> Response:
        found, problem, notices = SearchResult([], False, 0, 0), None, []
        with self._workspace.reading() as tx:
            fields, more_fields = search_fields(tx, request.query_params)
            try:
                query = query_of(request.query_params)
                found = library.search(tx, query, (page_number(request) - 1) * PAGE_SIZE, PAGE_SIZE)
                notices += [left_out_sentence(found.left_out)] if found.left_out else []
                notices += ["Episodes that have no score are left out."] if query.needs_score else []
            except GoodtakeError as error:
                problem = str(error)
        return page(
            request,
            "workspace_library.html",
            400 if problem else 200,
            fields=fields,
            more_fields=more_fields,
            problem=problem,
            notices=notices,
            cards=[_card(each) for each in found.episodes],
            paging=paging_of(request, len(found.episodes), found.total, found.has_more),
        )

    def episode(self, request: Request) -> Response:
        shown = browsing.open_for_lead(self._workspace, request.path_params["id"], lead_of(request))
        summary, playback, damage, progress = shown.details.summary, None, None, []
        try:
            if summary.status == PURGED:
                raise RefusedError("This episode was purged: its files are deleted for good.")
            episode = open_episode(self._workspace.episode_folder(summary.id))
            playback = playback_of(
                episode,
                summary.findings,
                f"/episodes/{summary.id}/cameras",
                shown.view.suggested_trim,
                corrections=read_corrections(self._workspace.root / SETTINGS, summary.campaign),
            )
            progress = progress_of(episode, shown.labels).tolist()
        except GoodtakeError as error:
            damage = str(error)
        return page(
            request,
            "workspace_episode.html",
            shown=shown,
            summary=summary,
            playback=playback,
            damage=damage,
            labels=shown.labels,
            progress=progress,
            reasons=REASONS,
        )

    def thumbnail(self, request: Request) -> Response:
        with self._workspace.reading() as tx:
            row = get_episode(tx, request.path_params["id"])
            if library.was_purged(tx, row):
                return thumbnail_response("Purged")
        try:
            return thumbnail_response(self._jpeg(row.id))
        except _NoPictureError as error:
            return thumbnail_response(str(error))

    def label(self, request: Request, given: _EpisodeLabelsRequest) -> dict[str, object]:
        ids, lead = [request.path_params["id"]], lead_of(request)
        return labelling.label_episodes(self._workspace, ids, lead, given.labels(), seen=given.seen).as_json()

    def label_selection(self, request: Request, given: _SelectionLabelsRequest) -> dict[str, object]:
        ids = given.chosen(self._matching)
        return labelling.label_episodes(self._workspace, ids, lead_of(request), given.labels()).as_json()

    def count(self, _: Request, given: SelectionRequest) -> dict[str, object]:
        return {"count": len(given.chosen(self._matching))}

    def undo(self, request: Request, given: UndoRequest) -> dict[str, object]:
        return {
            "message": labelling.undo_labels(self._workspace, lead_of(request), edit_id=given.edit).message
        }

    def reveal(self, request: Request, _: _RevealRequest) -> dict[str, object]:
        browsing.reveal(self._workspace, request.path_params["id"], lead_of(request))
        return {}

    def move(self, request: Request, given: _MoveRequest) -> dict[str, object]:
        episode_id, lead = request.path_params["id"], lead_of(request)
        return {"message": move_episode(self._workspace, episode_id, lead, given.cell, given.why).message}

    def _matching(self, search: str) -> list[str]:
        with self._workspace.reading() as tx:
            return library.ids_to_label(tx, query_of(QueryParams(search)))

    def _make_jpeg(self, episode_id: str) -> bytes:
        with ExitStack() as borrowing:
            folder = self._workspace.episode_store.borrowed(episode_id)
            thumbnail = thumbnail_of(lambda: open_episode(borrowing.enter_context(folder)))
        if isinstance(thumbnail, str):
            raise _NoPictureError(thumbnail)
        return thumbnail


def library_routes(workspace: Workspace) -> list[Route]:
    """Return the routes of the library. The review page's routes serve its videos and take its decisions."""
    handlers = _LibraryHandlers(workspace)
    return [
        Route("/library", handlers.episodes),
        post_route("/library/count", SelectionRequest, handlers.count),
        post_route("/library/labels", _SelectionLabelsRequest, handlers.label_selection),
        post_route("/library/undo", UndoRequest, handlers.undo),
        Route("/library/{id}", handlers.episode),
        Route("/library/{id}/thumbnail", handlers.thumbnail),
        post_route("/library/{id}/labels", _EpisodeLabelsRequest, handlers.label),
        post_route("/library/{id}/reveal", _RevealRequest, handlers.reveal),
        post_route("/library/{id}/move", _MoveRequest, handlers.move),
    ]


def _card(summary: EpisodeSummary) -> EpisodeCard:
    if summary.may_be_drawn:
        summary = summary.without_verdicts()
    facts = [
        summary.campaign,
        summary.operator,
        None if summary.source_index is None else f"no. {summary.source_index}",
        None if summary.score is None else f"score {summary.score:.2f}",
        f"{summary.started_at.astimezone():%Y-%m-%d %H:%M}",
    ]
    return EpisodeCard(
        key=summary.id,
        name=summary.id[:8],
        instruction=summary.instruction,
        duration_s=summary.duration_s,
        badges=["spot check" if summary.blind else summary.status],
        facts=[fact for fact in facts if fact],
        findings=summary.findings,
    )
