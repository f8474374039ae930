"""The HTTP routes of the review page: the page itself, episodes and their videos, claims and decisions."""

from functools import lru_cache

from pydantic import BaseModel, ConfigDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from goodtake.base.errors import DamagedError
from goodtake.base.html.render import render
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.sealed import open_episode
from goodtake.review import reviewing
from goodtake.review.decisions import REASONS, Decision, Trim
from goodtake.web.clips import ClipCache
from goodtake.web.endpoints import post_route
from goodtake.web.guard import seat_of
from goodtake.web.playback import playback_of

_MAX_PLOTTED_JOINTS = 16


class _ClaimRequest(BaseModel):
    skip: list[str] = []
    second_opinion: bool = False


class _DecisionRequest(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: str
    accepted: bool
    reason: str | None = None
    note: str = ""
    trim_s: tuple[float, float] | None = None
    overrule: bool = False


class _EmptyRequest(BaseModel):
    pass


class _ReviewHandlers:
    """Answers one reviewer's requests."""

    def __init__(self, workspace: Workspace, campaign: str | None, reviewer: str, clips: ClipCache) -> None:
        self.workspace, self.campaign, self.reviewer = workspace, campaign, reviewer
        self.seat = seat_of(workspace.root, reviewer)
        self._clips = clips
        self._open = lru_cache(maxsize=4)(open_episode)

    def page(self, request: Request) -> Response:
        values = {"campaign": self.campaign, "reviewer": self.reviewer, "seat": self.seat, "reasons": REASONS}
        return HTMLResponse(render("goodtake.web", "review.html", **values))

    def episode(self, request: Request) -> Response:
        view = reviewing.view(self.workspace, request.path_params["id"], self.reviewer)
        try:
            episode = self._open(view.folder)
        except DamagedError as error:
            return HTMLResponse(
                render("goodtake.web", "episode.html", view=view, playback=None, damage=error)
            )
        urls = f"/episodes/{view.id}/cameras"
        playback = playback_of(
            episode, view.findings, urls, view.suggested_trim, most_joints=_MAX_PLOTTED_JOINTS
        )
        return HTMLResponse(render("goodtake.web", "episode.html", view=view, playback=playback))

    def video(self, request: Request) -> Response:
        view = reviewing.view(self.workspace, request.path_params["id"], self.reviewer)
        return self._clips.response(request, view.id, self._open(view.folder))

    def claim(self, request: Request, asked: _ClaimRequest) -> dict[str, object]:
        """Claim two episodes: the one to show, and the next, which the page loads in advance."""
        views = reviewing.claim(
            self.workspace,
            self.campaign,
            self.reviewer,
            2,
            skip=asked.skip,
            second_opinion=asked.second_opinion,
        )
        waiting = reviewing.waiting_count(self.workspace, self.campaign, self.reviewer)
        return {"ids": [view.id for view in views], "waiting": waiting}

    def decide(self, request: Request, given: _DecisionRequest) -> dict[str, object]:
        decision = Decision(
            given.accepted, given.reason, given.note, Trim(*given.trim_s) if given.trim_s else None
        )
        keep = reviewing.overrule if given.overrule else reviewing.submit
        return _outcome_json(keep(self.workspace, given.id, self.reviewer, decision))

    def undo(self, request: Request, _: _EmptyRequest) -> dict[str, object]:
        return _outcome_json(reviewing.undo(self.workspace, self.reviewer))


def review_routes(workspace: Workspace, campaign: str | None, reviewer: str, clips: ClipCache) -> list[Route]:
    """Return the routes of the review page."""
    handlers = _ReviewHandlers(workspace, campaign, reviewer, clips)
    return [
        Route("/", handlers.page),
        Route("/episodes/{id}", handlers.episode),
        Route("/episodes/{id}/cameras/{number:int}", handlers.video),
        post_route("/claim", _ClaimRequest, handlers.claim),
        post_route("/decide", _DecisionRequest, handlers.decide),
        post_route("/undo", _EmptyRequest, handlers.undo),
    ]


def _outcome_json(outcome: reviewing.ReviewOutcome) -> dict[str, object]:
    html = render("goodtake.web", "outcome.html", outcome=outcome, view=outcome.view)
    return {"id": outcome.view.id, "html": html, "can_overrule": outcome.can_overrule}
