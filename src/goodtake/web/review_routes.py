"""The HTTP routes of the review page: the page itself, episodes and their videos, claims and decisions."""

import socket
from functools import lru_cache

from pydantic import BaseModel, ConfigDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from goodtake.base.errors import GoodtakeError
from goodtake.base.html.render import render
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Episode
from goodtake.episodes.sealed import open_episode
from goodtake.qa.joint_settings import read_corrections
from goodtake.review import reviewing
from goodtake.review.decisions import REASONS, Decision, Trim
from goodtake.review.episode_view import ReviewView
from goodtake.review.stale_decisions import StaleDecisionError
from goodtake.web.clips import ClipCache
from goodtake.web.endpoints import lead_of, page, post_route
from goodtake.web.playback import playback_of

_MAX_PLOTTED_JOINTS = 16


class _QueueRequest(BaseModel):
    campaign: str | None = None
    """A campaign's name, or "" for all. Left out, it is the one that the server was started for."""


class _ClaimRequest(_QueueRequest):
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
    seen: int | None = None


class _UndoRequest(_QueueRequest):
    id: str | None = None
    seen: int | None = None


class _ReviewHandlers:
    """Answers the review page's requests, for whichever lead is signed in."""

    def __init__(self, workspace: Workspace, campaign: str | None, clips: ClipCache) -> None:
        self.workspace, self.campaign = workspace, campaign
        self._clips = clips
        self._open = lru_cache(maxsize=4)(open_episode)

    def page(self, request: Request) -> Response:
        campaign = request.query_params.get("campaign", self.campaign) or None
        reviewing.waiting_count(self.workspace, campaign)  # refuses an unknown campaign
        return page(request, "review.html", campaign=campaign, reasons=REASONS)

    def _campaign_of(self, asked: _QueueRequest) -> str | None:
        return self.campaign if asked.campaign is None else asked.campaign or None

    def _episode_of(self, view: ReviewView) -> Episode:
        if view.purged:  # It may still be in a cache.
            raise GoodtakeError("This episode has been purged, and its files are deleted.")
        return self._open(view.folder)

    def episode(self, request: Request) -> Response:
        view = reviewing.view(self.workspace, request.path_params["id"], lead_of(request))
        try:
            episode = self._episode_of(view)
        except GoodtakeError as error:
            return HTMLResponse(
                render("goodtake.web", "episode.html", view=view, playback=None, damage=error)
            )
        urls = f"/episodes/{view.id}/cameras"
        playback = playback_of(
            episode,
            view.findings,
            urls,
            view.suggested_trim,
            most_joints=_MAX_PLOTTED_JOINTS,
            corrections=read_corrections(self.workspace.root / SETTINGS, view.campaign),
        )
        return HTMLResponse(render("goodtake.web", "episode.html", view=view, playback=playback))

    def video(self, request: Request) -> Response:
        view = reviewing.view(self.workspace, request.path_params["id"], lead_of(request))
        return self._clips.response(request, view.id, self._episode_of(view))

    def claim(self, request: Request, asked: _ClaimRequest) -> dict[str, object]:
        """Claim two episodes: the one to show, and the next, which the page loads in advance."""
        views = reviewing.claim(
            self.workspace,
            self._campaign_of(asked),
            lead_of(request),
            2,
            skip=asked.skip,
            second_opinion=asked.second_opinion,
            holder=holder_of(request),
        )
        waiting = reviewing.waiting_count(self.workspace, self._campaign_of(asked), lead_of(request))
        return {"ids": [view.id for view in views], "waiting": waiting}

    def decide(self, request: Request, given: _DecisionRequest) -> dict[str, object]:
        decision = Decision(
            given.accepted, given.reason, given.note, Trim(*given.trim_s) if given.trim_s else None
        )
        keep = reviewing.overrule if given.overrule else reviewing.submit
        try:
            return _outcome_json(keep(self.workspace, given.id, lead_of(request), decision, seen=given.seen))
        except StaleDecisionError as error:  # Only a request with `seen` gets this answer.
            view = reviewing.view(self.workspace, given.id, lead_of(request))
            answer = _outcome_json(reviewing.ReviewOutcome(view, str(error), saved=False))
            return answer | {"stale": not error.purged, "seen": error.seen}

    def undo(self, request: Request, asked: _UndoRequest) -> dict[str, object]:
        outcome = reviewing.undo(
            self.workspace,
            lead_of(request),
            asked.id,
            campaign=self._campaign_of(asked),
            seen=asked.seen,
            holder=holder_of(request),
        )
        return _outcome_json(outcome)


def claim_holder(port: int | None) -> str:
    """Name the server on this port as a holder of claims. Restarted on that port, it takes them over."""
    return f"{socket.gethostname()}:{port}"


def holder_of(request: Request) -> str:
    """Name the server that a request came to, as a holder of claims."""
    return claim_holder(request.scope["server"][1])


def review_routes(
    workspace: Workspace, campaign: str | None, clips: ClipCache, *, at_root: bool
) -> list[Route]:
    """Return the routes of the review page, which is at /review and, if `at_root`, at / too."""
    handlers = _ReviewHandlers(workspace, campaign, clips)
    return [
        *([Route("/", handlers.page)] if at_root else []),
        Route("/review", handlers.page),
        Route("/episodes/{id}", handlers.episode),
        Route("/episodes/{id}/cameras/{number:int}", handlers.video),
        post_route("/claim", _ClaimRequest, handlers.claim),
        post_route("/decide", _DecisionRequest, handlers.decide),
        post_route("/undo", _UndoRequest, handlers.undo),
    ]


def _outcome_json(outcome: reviewing.ReviewOutcome) -> dict[str, object]:
    html = render("goodtake.web", "outcome.html", outcome=outcome, view=outcome.view)
    return {
        "id": outcome.view.id,
        "html": html,
        "can_overrule": outcome.can_overrule,
        "message": outcome.message,
        "saved": outcome.saved,
        "seen": outcome.view.seen,
    }
