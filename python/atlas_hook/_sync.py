"""What a sync reports."""

from __future__ import annotations

from atlas_hook._errors import AtlasHookError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal


class SyncDifference:
    """One table, topic or database that was not as the source has it. As text, it is one line of a plan."""

    change: Literal["created", "changed", "stale", "deleted", "skipped", "failed"]
    type_name: str
    name: str
    """Its qualified name."""
    details: list[str]
    """What differed, or why it was skipped or has failed."""
    tags: list[str]
    """Its tags, if it is stale or deleted."""

    def __init__(self, fields: dict[str, Any], line: str) -> None:
        vars(self).update(fields)
        self._line = line

    def __repr__(self) -> str:
        return self._line


class SyncReport:
    """What a sync has done, or in a dry run would do. As text, it has a line for each difference, and the counts."""

    status: Literal["done", "refused", "failed", "timed_out"]
    reason: str | None
    """Why, unless it is done."""
    created: int
    changed: int
    unchanged: int
    stale: int
    """Tables that the source lacks, and that are still in the catalog."""
    deleted: int
    skipped: int
    """Tables that changed while the sync ran, and are left to their own events."""
    failed: int
    differences: list[SyncDifference]

    def __init__(self, report_json: str, counts: str, lines: list[str]) -> None:
        import json

        fields = json.loads(report_json)
        vars(self).update(fields)
        self.differences = [SyncDifference(difference, line) for difference, line in zip(fields["differences"], lines)]
        self._counts = counts

    def __repr__(self) -> str:
        return f"SyncReport({self.status}: {self._counts})"

    def __str__(self) -> str:
        return "\n".join([*map(str, self.differences), self._counts])


class SyncError(AtlasHookError):
    """A sync has not made the catalog match its source. Its `report` says how far it came."""

    def __init__(self, report: SyncReport) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return str(self.report.reason)
