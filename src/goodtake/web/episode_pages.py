"""What the library of a workspace and that of a dataset share: cards, filters, paging and label requests."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from pydantic import BaseModel, ConfigDict
from starlette.requests import Request
from starlette.responses import Response

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.plurals import counted
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan
from goodtake.qa.findings import Finding, Verdict, gravest_first
from goodtake.web.pictures import thumbnail_jpeg

PAGE_SIZE = 48
_LAST_PAGE = 1_000_000


@dataclass(frozen=True)
class EpisodeCard:
    """One episode in `library.html`. Its page is at /library/`key`."""

    key: str
    name: str
    instruction: str
    duration_s: float
    badges: Sequence[str]
    facts: Sequence[str]
    findings: Sequence[Finding]

    @property
    def faults(self) -> list[Finding]:
        """The gravest finding of each check that found a fault."""
        faults = [each for each in gravest_first(self.findings) if each.verdict is not Verdict.PASS]
        return list({each.check: each for each in reversed(faults)}.values())[::-1]


@dataclass(frozen=True)
class FilterField:
    """One control of the library's search form."""

    name: str
    label: str
    value: str
    options: Mapping[str, str] = field(default_factory=dict)
    """For a list, the text of each value."""
    kind: str = "list"
    """`list`, or the type of an HTML input."""


@dataclass(frozen=True)
class Paging:
    """Where one page stands among the results of a search."""

    number: int
    shown: int
    total: int | None
    previous_url: str | None
    next_url: str | None

    @property
    def caption(self) -> str:
        first = (self.number - 1) * PAGE_SIZE
        if not self.shown:
            return "No episodes"
        if self.total == self.shown:
            return counted(self.shown, "episode")
        return f"Episodes {first + 1:,} to {first + self.shown:,}" + (
            f" of {self.total:,}" if self.total else ""
        )


class LabelsRequest(BaseModel):
    """The labels that a page asks to change. Those that it leaves out stay as they are."""

    model_config = ConfigDict(allow_inf_nan=False)

    instruction: str | None = None
    paraphrases: tuple[str, ...] | None = None
    outcome: TaskOutcome | None = None
    subtasks: tuple[LabelledSpan, ...] | None = None
    mistakes: tuple[LabelledSpan, ...] | None = None

    def labels(self) -> EpisodeLabels:
        return EpisodeLabels(self.instruction, self.paraphrases, self.outcome, self.subtasks, self.mistakes)


class SelectionRequest(BaseModel):
    """Episodes that were ticked, or else all that match a search."""

    keys: list[str] = []
    search: str | None = None
    """The query string of the library's address."""
    count: int | None = None
    """How many matched that search when they were selected."""

    def chosen(self, matching: Callable[[str], list[str]]) -> list[str]:
        """Return the episodes' keys. A search that now gives another number of them is refused."""
        if self.search is None:
            return self.keys
        keys = matching(self.search)
        if self.count not in (None, len(keys)):
            raise RefusedError(
                f"{counted(len(keys), 'episode matches', 'episodes match')} now, not {self.count:,}, so "
                "nothing was changed. Select them again."
            )
        return keys


class UndoRequest(BaseModel):
    """The number of the edit to take back."""

    edit: int


def list_field(
    name: str, label: str, value: str, choices: Mapping[str, str] | Iterable[str], unset: str | None = "any"
) -> FilterField:
    """Return a list to choose from. It always offers the present value, so that a link's search is kept."""
    options = dict(choices) if isinstance(choices, Mapping) else {each: each for each in choices}
    options = ({} if unset is None else {"": unset}) | options
    return FilterField(
        name, label, value, options | ({value: value} if value and value not in options else {})
    )


def page_number(request: Request) -> int:
    text = request.query_params.get("page", "1")
    return min(max(int(text), 1), _LAST_PAGE) if text.isdecimal() and len(text) < 10 else 1


def paging_of(request: Request, shown: int, total: int | None, has_more: bool) -> Paging:
    number = page_number(request)

    def url(page: int) -> str:
        return f"/library?{request.url.remove_query_params('token').include_query_params(page=page).query}"

    return Paging(
        number, shown, total, url(number - 1) if number > 1 else None, url(number + 1) if has_more else None
    )


def thumbnail_of(open_it: Callable[[], Episode]) -> bytes | str:
    """Return an episode's thumbnail as a JPEG, or a few words on why it has none."""
    try:
        episode = open_it()
    except GoodtakeError:
        return "Cannot be read"
    has_colour = not all(video.is_depth for video in episode.cameras.values())
    return thumbnail_jpeg(episode) or ("Video cannot be read" if has_colour else "No colour camera")


def thumbnail_response(thumbnail: bytes | str) -> Response:
    """Answer with a JPEG, or with a picture of the words that stand in for one."""
    if isinstance(thumbnail, bytes):
        return Response(thumbnail, media_type="image/jpeg")
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 240 180"><text x="120" y="95" fill="#808a99" '
        f'font-family="sans-serif" font-size="14" text-anchor="middle">{escape(thumbnail)}</text></svg>'
    )
    return Response(svg, media_type="image/svg+xml")
