"""Keeps track of which lead is signed in from which browser. Sessions end when the server stops."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from goodtake.base.errors import RefusedError
from goodtake.catalog.database import Transaction
from goodtake.catalog.operators import Operator, get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.operators.keys import key_hash, key_holder, require_may_sign_in, times_all_revoked

SESSION_S = 12 * 3600
"""How long a sign-in lasts: one working day, so that a shared tablet does not keep it overnight."""
_MOST_SESSIONS = 1000

type _Proof = Callable[[Transaction], Operator]
"""Returns the lead for whom a key or link stands now, and raises RefusedError once it stands for nobody."""


@dataclass(frozen=True)
class _BrowserSession:
    proof: _Proof
    ends_at_s: float


class SessionStore:
    """Exchanges a lead's key or link for a session id, which is all that the browser's cookie holds."""

    def __init__(self, workspace: Workspace, clock: Callable[[], float] = time.time) -> None:
        self._workspace = workspace
        self._clock = clock  # Wall time, since the monotonic clock stops while a laptop sleeps.
        self._links: dict[str, _Proof] = {}
        self._sessions: dict[str, _BrowserSession] = {}
        self._lock = threading.Lock()

    def add_link(self, lead_name: str, token: str) -> None:
        """Let `token` sign a lead in, until the server stops or all of that lead's keys are revoked."""
        with self._workspace.reading() as tx:
            require_may_sign_in(lead := get_operator(tx, lead_name))
            revocations = times_all_revoked(tx, lead)

        def proof(tx: Transaction) -> Operator:
            require_may_sign_in(lead := get_operator(tx, lead_name))
            if times_all_revoked(tx, lead) != revocations:
                raise RefusedError("That link has been revoked. Sign in with a new key.")
            return lead

        self._links[token] = proof

    def open_with_link(self, token: str) -> str:
        """Start a session for the holder of a link, and return its id."""
        for known, proof in self._links.items():
            if secrets.compare_digest(token.encode(errors="replace"), known.encode()):
                return self._open(proof)
        raise RefusedError("That link no longer works. A server prints new links each time it starts.")

    def open_with_key(self, key: str) -> str:
        """Start a session for the holder of a key, and return its id."""
        hashed = key_hash(key)
        return self._open(lambda tx: key_holder(tx, hashed))

    def lead_of(self, session_id: str) -> str | None:
        """Return the name of a session's lead, or None if there is no such session.

        It asks the catalogue each time, and raises RefusedError if the lead may no longer sign in.
        """
        session = self._sessions.get(session_id)
        if session is None or self._clock() >= session.ends_at_s:
            return None
        with self._workspace.reading() as tx:
            return session.proof(tx).name

    def close(self, session_id: str) -> None:
        with self._lock:
            self._sessions.pop(session_id, None)

    def _open(self, proof: _Proof) -> str:
        with self._workspace.reading() as tx:
            proof(tx)
        session_id = secrets.token_urlsafe(32)
        with self._lock:
            self._sessions[session_id] = _BrowserSession(proof, self._clock() + SESSION_S)
            if len(self._sessions) > _MOST_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
        return session_id
