"""For testing your hook. With pytest, the fixtures `atlas_server` and `atlas_recorder` also catch a bare `Hook()`."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

from atlas_hook import _logs, _native
from atlas_hook._client import Client
from atlas_hook._hook import Hook
from atlas_hook._settings import file_and_keys

__all__ = ["Recorder", "Server"]


class Server:
    """The reference server and its broker, in this process and on loopback. `models` is a folder of Atlas's models."""

    def __init__(
        self, settings: Mapping[str, object] | None = None, *, models: str | os.PathLike[str] | None = None
    ) -> None:
        _, keys = file_and_keys(settings)
        self._native = _native.Server(keys, models)
        self._spool = tempfile.TemporaryDirectory(prefix="atlas-hook-")
        self.config: dict[str, str] = {**dict(self._native.settings()), "atlas.hook.spool.dir": self._spool.name}
        """For a `Hook`, a `Client` or a `Subscriber`, with a spool of its own."""
        self.url = self.config["atlas.rest.address"]
        self.client = Client(self.config)
        _logs.watch()

    def set_broker_running(self, is_running: bool) -> None:
        """Starts or ends an outage of Kafka."""
        self._native.set_broker_running(is_running)

    def set_unavailable(self, is_unavailable: bool) -> None:
        """Makes REST calls get 503, or work again."""
        self._native.set_unavailable(is_unavailable)

    def wait_until_applied(self, timeout: float = 30.0) -> bool:
        """Waits until all that was delivered is in the catalog, or has failed. Says whether that was in time."""
        return self._native.wait_until_applied(timeout)

    def failures(self) -> list[tuple[str, str]]:
        """The reason and the text of each hook message that could not be applied, and of each dead letter."""
        return self._native.failures(self._spool.name)

    def close(self) -> None:
        """Stops it, and deletes the spool."""
        self._native.close()
        self._spool.cleanup()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Recorder:
    """While it is entered, each new `Hook` of this process checks its events and keeps them here. It needs no server,
    and writes and sends nothing."""

    def __init__(self) -> None:
        self.notifications: list[dict[str, Any]] = []
        """What Atlas would have been sent, in order."""
        self._patch = mock.patch.object(Hook, "_open", lambda _, settings: _RecordingHook(settings, self.notifications))

    def entities(self, type_name: str) -> dict[str, dict[str, Any]]:
        """The entities of a type that creates and full updates have named, as last sent, by qualified name."""
        by_name = {}
        for notification in self.notifications:
            entity_list = notification.get("entities")
            # A delete has a plain list of ids there.
            if not isinstance(entity_list, dict):
                continue
            referred = entity_list.get("referredEntities", {}).values()
            for entity in [*referred, *entity_list["entities"]]:
                if entity["typeName"] == type_name:
                    by_name[entity["attributes"].get("qualifiedName")] = entity
        return by_name

    def __enter__(self) -> Recorder:
        self._patch.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._patch.stop()


class _RecordingHook:
    """Stands for the native hook."""

    def __init__(self, settings: Any, notifications: list[dict[str, Any]]) -> None:
        self._mapper = _native.Mapper(settings)
        self._notifications = notifications
        self._accepted = 0

    def emit(self, event: object) -> None:
        self.emit_all([event])

    def emit_all(self, events: list[object]) -> None:
        accepted = self._mapper.notifications(events)
        self._notifications.extend(map(json.loads, accepted))
        self._accepted += len(accepted)

    def check(self, event: object) -> str:
        self._mapper.notifications([event])
        return "a recorder has no types"

    def flush(self, timeout: float) -> str:
        return "delivered"

    def wait_until_applied(self, timeout: float) -> bool:
        return True

    def sync(
        self, tables: Iterator[object], patterns: object, options: tuple[object, ...]
    ) -> tuple[str, str, list[str]]:
        """Reports every table as created, as if the catalog were empty."""
        listed = list(tables)
        _delete, _max_delete, is_dry_run, _timeout = options
        if not is_dry_run:
            self.emit_all(listed)
        counts = dict.fromkeys(["changed", "unchanged", "stale", "deleted", "skipped", "failed"], 0)
        report: dict[str, object] = {
            "status": "done",
            "reason": None,
            "created": len(listed),
            "differences": [],
            **counts,
        }
        return json.dumps(report), f"{len(listed)} created", []

    def stats(self) -> tuple[int, int, int, int, int, int, None]:
        return self._accepted, self._accepted, 0, 0, 0, 0, None

    def close(self, timeout: float) -> bool:
        return True
