"""The `[live_page]` table of a workspace's settings, and the key that opens the page from another machine."""

import re
import secrets
from pathlib import Path

from pydantic import Field

from goodtake.base.errors import GoodtakeError
from goodtake.base.listener import is_loopback
from goodtake.base.text_file import read_text
from goodtake.base.tls import TlsFiles, require_usable
from goodtake.base.toml_file import Section
from goodtake.catalog.settings import SETTINGS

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
    tls_cert: str | None = None
    """A certificate's PEM file, to serve HTTPS. A relative path starts at the workspace."""
    tls_key: str | None = None

    def asks_key_on(self, ip_address: str) -> bool:
        """True if a page that listens on this address opens only with the workspace's key."""
        return self.always_ask_key or not is_loopback(ip_address)

    def tls_files(self, workspace_root: Path) -> TlsFiles | None:
        """Return the checked certificate and key, or None for plain HTTP."""
        if not (self.tls_cert or self.tls_key):
            return None
        if not (self.tls_cert and self.tls_key):
            raise GoodtakeError(f"[live_page] in {SETTINGS} needs both tls_cert and tls_key, or neither.")
        require_usable(tls := TlsFiles(workspace_root / self.tls_cert, workspace_root / self.tls_key))
        return tls


def page_key(workspace_root: Path) -> str:
    """Return the workspace's key, and make it if there is none. It lasts, so that a tablet can reconnect."""
    path = workspace_root / KEY_FILE
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text("".join(secrets.choice(_KEY_LETTERS) for _ in range(_KEY_LENGTH)) + "\n")
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{{_KEY_LENGTH},128}}", key := read_text(path).strip()):
        raise GoodtakeError(f"{path} does not hold a key. Delete it, and a new one is made.")
    return key
