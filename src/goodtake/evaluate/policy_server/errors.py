"""The exceptions for a policy server that fails."""

from goodtake.base.errors import GoodtakeError


class PolicyServerError(GoodtakeError):
    """Raised when a policy server cannot be reached, is late, or reports an error.

    `summary` says what happened. `detail` holds whatever could tell two servers apart, such as an address, a
    latency or the server's own words, and is not shown during a blind trial.
    """

    def __init__(self, summary: str, detail: str = "") -> None:
        super().__init__(f"{summary} {detail}".strip())
        self.summary = summary


class BadActionsError(PolicyServerError):
    """Raised when a server answers with actions that cannot be followed. That is the policy's own failure."""
