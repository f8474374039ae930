"""`goodtake episodes label` and `undo`: correct episodes' labels, and take a correction back."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goodtake.cli.console import json_option, report, workspace_option
from goodtake.cli.episode_filters import FILTER_NAMES, filter_options

if TYPE_CHECKING:
    from goodtake.episodes.labels import EpisodeLabels, LabelledSpan, LabelSource
    from goodtake.review.labelling import LabelEdit

_SPAN = "START_S:END_S:TEXT"
by_option = click.option("--by", required=True, metavar="LEAD", help="The lead who makes the edit.")
_LABEL_OPTIONS = (
    click.option("--instruction", metavar="TEXT", help="The instruction. {AXIS} is each cell's own value."),
    click.option(
        "--paraphrase",
        "paraphrases",
        multiple=True,
        metavar="TEXT",
        help="Another wording of it. Repeat for more; together they replace the earlier ones.",
    ),
    click.option("--outcome", type=click.Choice(["success", "failure"]), help="Whether the task was done."),
    click.option(
        "--subtask",
        "subtasks",
        multiple=True,
        metavar=_SPAN,
        help="A step of one episode. Repeat for more; together they replace the earlier ones.",
    ),
    click.option(
        "--mistake", "mistakes", multiple=True, metavar=_SPAN, help="A mistake in one episode, likewise."
    ),
    click.option(
        "--clear",
        multiple=True,
        type=click.Choice(["paraphrases", "outcome", "subtasks", "mistakes"]),
        help="Remove a kind of label. Repeat for more.",
    ),
    click.option(
        "--source",
        type=click.Choice(["person", "model", "script", "simulator"]),
        default="person",
        show_default=True,
        help="Who or what made these labels. Datasheets count them apart.",
    ),
)


def label_options[F: Callable[..., Any]](command: F) -> F:
    """Add the options that say which labels to set. Pass all their values on to `labels_from_options`."""
    for option in reversed(_LABEL_OPTIONS):
        command = option(command)
    return command


def labels_from_options(
    *,
    instruction: str | None,
    paraphrases: Sequence[str],
    outcome: str | None,
    subtasks: Sequence[str],
    mistakes: Sequence[str],
    clear: Sequence[str],
    source: str,
) -> tuple["EpisodeLabels", "LabelSource"]:
    """Turn the values of `label_options` into the change that they ask for, and its source."""
    from goodtake.episodes.episode import TaskOutcome
    from goodtake.episodes.labels import EpisodeLabels, LabelSource, merged

    given = EpisodeLabels(
        instruction,
        tuple(paraphrases) or None,
        TaskOutcome(outcome) if outcome else None,
        tuple(_span(text, "--subtask") for text in subtasks) or None,
        tuple(_span(text, "--mistake") for text in mistakes) or None,
    )
    if both := [kind for kind in given.kinds if kind in clear]:
        raise click.UsageError(
            f"This both sets and clears the {both[0]}. Setting alone replaces what was there."
        )
    empty = EpisodeLabels(None, (), TaskOutcome.UNKNOWN, (), ())
    change = merged(given, empty.only(kind for kind in empty.kinds if kind in clear))
    if not change.kinds:
        raise click.UsageError(
            "Say what to change: --instruction, --paraphrase, --outcome, --subtask, --mistake or --clear."
        )
    return change, LabelSource(source)


def report_edit(as_json: bool, edit: "LabelEdit") -> None:
    """Print what an edit or an undo has done."""
    report(as_json, edit.as_json(), edit.message if edit.id is None else f"Edit {edit.id}: {edit.message}")


@click.command()
@click.argument("episode_ids", metavar="[ID]...", nargs=-1)
@by_option
@label_options
@click.option("--campaign", metavar="NAME", help="Instead of ids: this campaign's episodes. These narrow it:")
@filter_options
@workspace_option
@json_option
def label(episode_ids: tuple[str, ...], by: str, workspace_path: Path, as_json: bool, **options: Any) -> None:
    """Correct the labels of one or more episodes, as one edit that can be undone.

    Times are seconds from the start of the recording, before any trim. The recording itself never changes.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.labelling import label_episodes
    from goodtake.review.library import ids_to_label
    from goodtake.review.search import count_left_out, left_out_sentence, query_from_words

    filters = {name: options.pop(name) for name in ("campaign", *FILTER_NAMES)}
    if bool(episode_ids) == any(value not in (None, (), "") for value in filters.values()):
        raise click.UsageError(
            "Give either the episodes' ids, or --campaign and the filters of `episodes list`."
        )
    change, source = labels_from_options(**options)
    with Workspace(workspace_path) as workspace:
        if not episode_ids:
            with workspace.reading() as tx:
                episode_ids = tuple(ids_to_label(tx, query := query_from_words(**filters)))
                if left_out := count_left_out(tx, query):
                    click.echo(left_out_sentence(left_out), err=True)
        report_edit(as_json, label_episodes(workspace, episode_ids, by, change, source=source))


@click.command()
@click.argument("episode_id", metavar="[ID]", required=False)
@by_option
@click.option("--edit", "edit_id", type=int, metavar="NUMBER", help="Undo this edit, whoever made it.")
@workspace_option
@json_option
def undo(episode_id: str | None, by: str, edit_id: int | None, workspace_path: Path, as_json: bool) -> None:
    """Undo your latest edit of labels, or your latest of the episode ID.

    The whole edit is undone, in every episode that it changed.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.review.labelling import undo_labels

    with Workspace(workspace_path) as workspace:
        report_edit(as_json, undo_labels(workspace, by, edit_id=edit_id, episode_id=episode_id))


def _span(text: str, option: str) -> "LabelledSpan":
    from goodtake.episodes.labels import LabelledSpan

    try:
        start_s, end_s, words = text.split(":", 2)
        return LabelledSpan(float(start_s), float(end_s), words)
    except ValueError:
        message = f"{text!r} is not {_SPAN}. Give seconds and a name, as in '0:2.5:Reach the cube'."
        raise click.BadParameter(message, param_hint=option) from None
