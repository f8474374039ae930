"""The `[live_page]` table of a workspace's settings, and the key that opens the page from another machine."""

import re
import secrets
from pathlib import Path

from pydantic import Field

from goodtake.base.errors import GoodtakeError
from goodtake.base.text_file import read_text
from goodtake.base.toml_file import Section

KEY_FILE = "live-page.key"
_KEY_LETTERS, _KEY_LENGTH = "abcdefghjkmnpqrstuvwxyz23456789", 14
"""A key has 69 bits, and no letter that is easily misread, since it is typed on a tablet."""


class LivePageSection(Section):
    """The `[live_page]` table, which says who can open the live page."""

    enabled: bool = True
    host: str = Field("127.0.0.1", pattern=r"^[A-Za-z0-9.:-]{1,253}$")
    """The address to listen on. On any but loopback, the page asks for a key."""
    port: int = Field(8700, ge=1, le=65535)
    """The port to listen on. If it is in use, the next free one is taken."""
    always_ask_key: bool = False
    """True to ask for the key on loopback too, as on a computer that others log in to."""


def page_key(workspace_root: Path) -> str:
    """Return the workspace's key, and make it if there is none. It lasts, so that a tablet can reconnect."""
    path = workspace_root / KEY_FILE
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text("".join(secrets.choice(_KEY_LETTERS) for _ in range(_KEY_LENGTH)) + "\n")
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{{_KEY_LENGTH},128}}", key := read_text(path).strip()):
        raise GoodtakeError(f"{path} does not hold a key. Delete it, and a new one is made.")
    return key
