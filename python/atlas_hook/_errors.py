"""The exceptions."""

from __future__ import annotations


class AtlasHookError(Exception):
    """The base of all that this package raises."""


class SettingsError(AtlasHookError):
    """A setting, or the file of settings, is wrong."""


class InvalidEventError(AtlasHookError, ValueError):
    """The event has no JSON form, is over a limit, or would be discarded or misapplied by Atlas."""


class SpoolError(AtlasHookError):
    """The spool's disk failed. The same call may succeed later."""


class SpoolFullError(SpoolError):
    """The spool's quota or its disk is full. Delivery makes room."""


class ClosedError(AtlasHookError):
    """It is closed."""


class MissingError(AtlasHookError):
    """An event is not in Atlas, and will not get there by itself."""


class CannotConfirmError(AtlasHookError):
    """Whether an event is in Atlas cannot be found out."""


class RestError(AtlasHookError):
    """A REST call failed.

    `kind` is `invalid_call`, `connection`, `timeout`, `login`, `status` or `unexpected_reply`. `status` is HTTP's,
    and `code` Atlas's, such as `ATLAS-404-00-005`.
    """

    def __init__(self, message: str, kind: str, status: int | None, code: str | None, retryable: bool) -> None:
        super().__init__(message, kind, status, code, retryable)
        self.kind = kind
        self.status = status
        self.code = code
        self.retryable = retryable

    def __str__(self) -> str:
        return str(self.args[0])
