"""Reading the changes that Atlas publishes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from atlas_hook import _logs, _native
from atlas_hook._settings import file_and_keys

if TYPE_CHECKING:
    from atlas_hook._settings import Config


class Subscriber:
    """Reads `ATLAS_ENTITIES` as a member of a consumer group. What was not committed comes again."""

    def __init__(self, config: Config = None, *, group: str, settings: Mapping[str, object] | None = None) -> None:
        self._native = _native.Subscriber(file_and_keys(config, settings), group)
        _logs.watch()

    def poll(self, timeout: float) -> dict[str, Any] | None:
        """The next change, or `None` after `timeout` seconds. A record that is no change raises `InvalidEventError`,
        and is skipped."""
        change = self._native.poll(timeout)
        return None if change is None else dict(json.loads(change))

    def commit(self) -> None:
        """Marks all that `poll` has given as done."""
        self._native.commit()

    def close(self, timeout: float = 5.0) -> None:
        """Saves what was committed, and leaves the group."""
        self._native.close(timeout)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Changes, for ever. Each is committed when the next is asked for."""
        while True:
            if change := self.poll(math.inf):
                yield change
                self.commit()

    def __enter__(self) -> Subscriber:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
