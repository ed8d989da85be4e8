"""The hook."""

from __future__ import annotations

from atlas_hook import _logs, _native
from atlas_hook._builder import Builder, Job, as_list
from atlas_hook._errors import AtlasHookError
from atlas_hook._settings import file_and_keys
from atlas_hook._sync import SyncError, SyncReport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, Literal, Union

    from atlas_hook._builder import Lineage
    from atlas_hook._settings import Config

    Event = Union[Builder, dict[str, Any], str, bytes]


class Stats:
    """What a hook has done in this process."""

    accepted: int
    """Events that were written to the spool."""
    delivered: int
    """Those that the destination acknowledged."""
    undeliverable: int
    """Those that never will be, such as dead letters."""
    pending: int
    """Those that still wait."""
    refused: int
    """Events that the hook refused."""
    ignored: int
    """Events that `atlas.hook.entity.ignore.pattern` left out."""
    outage: str | None
    """Why nothing can be delivered, if that is so."""

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"Stats({fields})"


class Hook:
    """Accepts events, and has them delivered. Any thread may use it, and so may a forked child.

    `config` is a settings file, its folder, or a mapping of keys, which win over the environment and the usual files.
    `settings` win over `config`.
    With `on_refusal="log"`, an event that is refused is logged and counted, and raises nothing.
    """

    # `testing.Recorder` replaces this.
    _open = _native.Hook

    def __init__(
        self,
        config: Config = None,
        *,
        settings: Mapping[str, object] | None = None,
        on_refusal: Literal["raise", "log"] = "raise",
    ) -> None:
        if on_refusal not in ("raise", "log"):
            raise ValueError(f"on_refusal is 'raise' or 'log', not {on_refusal!r}")
        self._is_closed = False
        self._on_refusal = on_refusal
        self._settings = file_and_keys(config, settings)
        try:
            self._native = self._open(self._settings)
        finally:
            _logs.watch()

    def emit(self, event: Event) -> None:
        """Checks an event and appends it to the spool, where it survives `kill -9`. An outage is no error."""
        try:
            self._native.emit(event)
        except AtlasHookError as error:
            self._refuse(error)
        if not _logs.is_watching:
            _logs.watch()

    def emit_all(self, events: Iterable[Event]) -> None:
        """Accepts all the events or none."""
        batch = as_list(events)
        try:
            self._native.emit_all(batch)
        except AtlasHookError as error:
            self._refuse(error)
        if not _logs.is_watching:
            _logs.watch()

    def lineage(
        self,
        name: str,
        *,
        inputs: Iterable[Builder | str] = (),
        outputs: Iterable[Builder | str] = (),
        columns: Lineage = (),
    ) -> None:
        """Emits a `Job`: one process, however often it runs."""
        self.emit(Job(name, inputs=inputs, outputs=outputs, columns=columns))

    def check(self, event: Event) -> bool:
        """Checks an event as `emit` and the shipper would, and neither stores nor sends it.

        It may wait for the network. Raises `InvalidEventError` if Atlas would discard it. False means that no types
        could be had to check it against, and the log says why.
        """
        try:
            why_not = self._native.check(event)
        finally:
            _logs.drain()
        if why_not is not None:
            import logging

            logging.getLogger("atlas_hook").warning("an event was not checked against types: %s", why_not)
        return why_not is None

    def flush(self, timeout: float = 30.0) -> bool:
        """Syncs, then waits up to `timeout` seconds. Says whether all that was accepted is delivered."""
        return self.flush_status(timeout) == "delivered"

    def flush_status(self, timeout: float = 30.0) -> Literal["delivered", "pending", "undeliverable", "not_synced"]:
        """The same as `flush`, but tells the cases apart.

        "pending": the time ran out, and what waits is safe in the spool unless that is off. "undeliverable": nothing
        waits, but some events became dead letters, or were dropped, damaged or deleted; each is reported once.
        "not_synced": the disk failed.
        """
        try:
            return self._native.flush(timeout)
        finally:
            _logs.drain()

    def wait_until_applied(self, timeout: float = 60.0) -> bool:
        """Flushes, and then reads the catalog until it shows all that was accepted. Says whether it did, in time.

        It needs `atlas.rest.address`. Raises `MissingError` if Atlas has discarded an event, and `CannotConfirmError`
        if that cannot be found out. The next call then speaks only of later events.
        """
        try:
            return self._native.wait_until_applied(timeout)
        finally:
            _logs.drain()

    def sync(
        self,
        tables: Iterable[Builder],
        *,
        delete: bool = False,
        max_delete: int | None = None,
        dry_run: bool = False,
        timeout: float | None = None,
    ) -> SyncReport:
        """Compares Hive tables, `rdbms` tables or topics with the catalog, sends the difference, and reads it back.

        They must be all the tables of their databases, as `rdbms.reflect` gives them, since any others count as stale.
        With `delete` those are deleted, unless they are more than `max_delete`: by default a tenth of a database, but
        at least 10. With no `timeout` it gives up after five minutes without progress. It needs a REST login.
        Raises `SyncError` unless it is done.
        """
        patterns = getattr(tables, "_atlas_hook_patterns", [])
        listing = iter([tables] if isinstance(tables, Builder) else tables)
        options = (delete, max_delete, dry_run, timeout)
        try:
            report_json, counts, lines = self._native.sync(listing, patterns, options)
            report = SyncReport(report_json, counts, lines)
        finally:
            _logs.drain()
        if report.status != "done":
            raise SyncError(report)
        return report

    def stats(self) -> Stats:
        """Its counts."""
        stats = Stats()
        (
            stats.accepted,
            stats.delivered,
            stats.undeliverable,
            stats.pending,
            stats.refused,
            stats.ignored,
            stats.outage,
        ) = self._native.stats()
        return stats

    def close(self, timeout: float = 5.0) -> bool:
        """Syncs, delivers for up to `timeout` seconds, and stops. Says whether all was delivered. What is left waits
        in the spool for the next hook or the daemon."""
        self._is_closed = True
        try:
            return self._native.close(timeout)
        finally:
            _logs.drain()

    def __enter__(self) -> Hook:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(0 if kind is KeyboardInterrupt else 5.0)

    def __reduce__(self) -> tuple[object, ...]:
        """In a pool's worker it becomes that process's one hook with the same settings."""
        file, keys = self._settings
        return _shared, (file, tuple(keys), self._on_refusal)

    def _refuse(self, error: AtlasHookError) -> None:
        if self._on_refusal == "raise":
            raise error
        import logging

        logging.getLogger("atlas_hook").error("an event was refused: %s", error)


_SHARED: dict[object, Hook] = {}


def _shared(file: str | None, keys: tuple[tuple[str, str], ...], on_refusal: Literal["raise", "log"]) -> Hook:
    arguments = (file, keys, on_refusal)
    hook = _SHARED.get(arguments)
    if hook is None or hook._is_closed:
        hook = Hook(file, settings=dict(keys), on_refusal=on_refusal)
        _SHARED[arguments] = hook
    return hook
