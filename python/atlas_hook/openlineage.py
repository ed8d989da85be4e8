"""A transport for `openlineage-python` that writes straight to the spool."""

from __future__ import annotations

import logging
import sys
from typing import Any

from openlineage.client.serde import Serde
from openlineage.client.transport import Config, Transport

from atlas_hook._hook import Hook

__all__ = ["SpoolConfig", "SpoolTransport"]

# Airflow ends the child that emits after ten seconds.
_DELIVERY_SECONDS = 5.0


class SpoolConfig(Config):
    """`config` is as for a `Hook`."""

    def __init__(self, config: Any = None) -> None:
        self.config = config

    @classmethod
    def from_dict(cls, params: dict[str, Any]) -> SpoolConfig:
        return cls(params.get("config"))


class SpoolTransport(Transport):
    """In OpenLineage's settings, its `type` is `atlas_hook.openlineage.SpoolTransport`."""

    kind = "atlas_hook"
    config_class = SpoolConfig

    def __init__(self, config: SpoolConfig | None = None) -> None:
        self._hook = Hook(config.config if config else None)

    def emit(self, event: Any) -> None:
        """Once it returns, the event is on disk."""
        self._hook.emit(Serde.to_json(event))
        # Airflow emits each event from a forked child, which ends at once and closes nothing.
        if "airflow" in sys.modules and not self._hook.flush(_DELIVERY_SECONDS):
            logging.getLogger("atlas_hook").warning(
                "A lineage event was not delivered, and this process will not try again. What waits in the spool goes "
                "with the next event from this host, or with `atlas-hook daemon`; see `atlas-hook spool status`."
            )

    def close(self, timeout: float = -1) -> bool:
        """Says whether all was delivered. What is not waits in the spool, so there is no wait without end."""
        if timeout < 0:
            return self._hook.close()
        return self._hook.close(timeout)
