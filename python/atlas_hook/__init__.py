"""Report metadata and lineage to Apache Atlas without losing an event."""

from atlas_hook import falcon, hbase, hive, kafka, rdbms, sqoop, storm
from atlas_hook._builder import Builder, Column, ColumnLineage, Item, Job, Path, Reference
from atlas_hook._errors import (
    AtlasHookError,
    CannotConfirmError,
    ClosedError,
    InvalidEventError,
    MissingError,
    RestError,
    SettingsError,
    SpoolError,
    SpoolFullError,
)
from atlas_hook._hook import Hook, Stats
from atlas_hook._native import VERSION as __version__
from atlas_hook._sync import SyncDifference, SyncError, SyncReport

# Throughout the package, what is slow to import (`typing`, `json`, `logging`) waits until it is needed.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from atlas_hook._client import Client
    from atlas_hook._subscriber import Subscriber
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "Client":
            return import_module("atlas_hook._client").Client
        if name == "Subscriber":
            return import_module("atlas_hook._subscriber").Subscriber
        if name == "testing":
            return import_module("atlas_hook.testing")
        raise AttributeError(f"module 'atlas_hook' has no attribute {name!r}")


__all__ = [
    "AtlasHookError",
    "Builder",
    "CannotConfirmError",
    "Client",
    "ClosedError",
    "Column",
    "ColumnLineage",
    "Hook",
    "InvalidEventError",
    "Item",
    "Job",
    "MissingError",
    "Path",
    "Reference",
    "RestError",
    "SettingsError",
    "SpoolError",
    "SpoolFullError",
    "Stats",
    "Subscriber",
    "SyncDifference",
    "SyncError",
    "SyncReport",
    "__version__",
    "falcon",
    "hbase",
    "hive",
    "kafka",
    "rdbms",
    "sqoop",
    "storm",
]
