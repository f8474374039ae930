"""The dialogs that add an operator or a campaign to a workspace."""

import asyncio
import re
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import TextArea

from goodtake.base.errors import GoodtakeError
from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.campaign import Campaign, advice, create_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import TEMPLATES, template_text
from goodtake.catalog.operators import Operator, Tier
from goodtake.catalog.workspace import Workspace
from goodtake.operators.roster import add_operator
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.base_screen import background_action
from goodtake.tui.dialogs import FormDialog, FormField, dialog_frame
from goodtake.tui.palette import BAD, plain
from goodtake.tui.widgets.panel import TextPanel

TIERS = {
    Tier.JUNIOR.value: "records L1 tasks",
    Tier.SENIOR.value: "records L1 and L2",
    Tier.LEAD.value: "records L1 to L3, and reviews",
}
"""What an operator of each tier may do, as the forms say it."""
_DRAFT = "The draft"


def operator_form(workspace: Workspace) -> FormDialog[Operator]:
    """Return a form that adds an operator to the roster."""

    def add(name: str, tier: str) -> Operator:
        with workspace.writing() as tx:
            return add_operator(tx, name, Tier(tier))

    return FormDialog("Add an operator", add, FormField("Name"), FormField("Tier", choices=TIERS))


def typed_path(workspace: Workspace, text: str) -> Path:
    """Return the path that a user typed. A relative one counts from the workspace, and `~/` from home."""
    if not text or "\0" in text:
        raise GoodtakeError("Give a path.")
    return workspace.root / (Path.home() / text[2:] if text.startswith("~/") else text)


async def new_campaign(app: GoodtakeApp, workspace: Workspace) -> Campaign | None:
    """Ask for a name and a template, and return the new campaign, or None if the user cancels.

    A simulated task's template is used as it stands. Any other is opened for editing first.
    """
    specs = {name: parse_toml(template_text(name, name), name, CampaignFile) for name in TEMPLATES}
    choices = {
        name: f"{spec.task.level}  {spec.target:>3} takes  "
        + ("runs on the simulated rig" if spec.task.simulation else "a draft to edit")
        for name, spec in specs.items()
    }

    def draft(name: str, template: str) -> tuple[Campaign, str] | str:
        text = template_text(template, name)
        return (
            _create(workspace, text)
            if specs[template].task.simulation
            else re.sub(r"\A# Edit this draft.*\n", "", text)
        )

    made = await app.push_screen_wait(
        FormDialog("New campaign", draft, FormField("Name"), FormField("Template", choices=choices))
    )
    created = await app.push_screen_wait(DraftEditor(workspace, made)) if isinstance(made, str) else made
    if created is None:
        return None
    app.tell(created[1])
    return created[0]


def _create(workspace: Workspace, text: str) -> tuple[Campaign, str]:
    spec = parse_toml(text, _DRAFT, CampaignFile)
    with workspace.writing() as tx:
        campaign, plan = create_campaign(tx, spec, text)
    news = f"Created '{campaign.name}': {spec.target:,} takes in {len(plan.quotas):,} cells."
    return campaign, " ".join([news, *advice(spec, plan)])


class DraftEditor(ModalScreen[tuple[Campaign, str] | None]):
    """A dialog for editing a campaign file. Returns the campaign that it created, and a notice about it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "create", "Create", priority=True),
        Binding("escape", "cancel", "Cancel", priority=True),
    ]

    def __init__(self, workspace: Workspace, text: str) -> None:
        super().__init__()
        self._workspace, self._warned_of = workspace, text
        self._editor = TextArea(text, show_line_numbers=True, compact=True)
        self._error = TextPanel(id="error")

    def compose(self) -> ComposeResult:
        with dialog_frame("Make the draft yours: objects, positions, target", "ctrl+s create · esc cancel"):
            yield self._editor
            yield self._error

    @background_action
    async def action_create(self) -> None:
        try:
            self.dismiss(await asyncio.to_thread(_create, self._workspace, self._editor.text))
        except GoodtakeError as error:
            self._error.show(plain(f"✗ {error}", BAD))

    def action_cancel(self) -> None:
        if self._editor.text == self._warned_of:
            self.dismiss(None)
        else:
            self._warned_of = self._editor.text
            self._error.show(plain("Press esc again to drop your edits.", BAD))
