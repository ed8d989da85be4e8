"""Administration, audits and types."""

from __future__ import annotations

from collections.abc import Iterable

from atlas_hook._builder import as_list
from atlas_hook._client.calls import Calls, Id, Json


class Admin(Calls):
    def status(self, **params: object) -> Json:
        """Whether the server is active. It needs no login."""
        return self._object("status", params)

    def version(self, **params: object) -> Json:
        """Its release."""
        return self._object("version", params)

    def metrics(self, **params: object) -> Json:
        """Its counts, as `{data: {group: {name: value}}}`."""
        return self._object("metrics", params)

    def purge_once(self, guids: Iterable[str], **params: object) -> Json:
        """One request to remove up to 1,000 deleted entities for good. See `purge`."""
        return self._object("purge_once", params, as_list(guids))

    def export(self, request: Json, **params: object) -> bytes:
        """A ZIP file of the entities that `request` names under `itemsToExport`, up to 1 GiB."""
        return self._file("export", params, request)

    def import_zip(self, request: Json, content: bytes, **params: object) -> Json:
        """Imports such a file. `request` may be empty, or have `options`."""
        return self._object("import", params, request, content)

    def start_import(self, request: Json, content: bytes, **params: object) -> Json:
        """Starts an import in the background, from Atlas 2.5. The reply has its `importId`."""
        return self._object("start_import", params, request, content)

    def abort_import(self, import_id: str, **params: object) -> None:
        """Stops one that has not begun."""
        self._call("abort_import", params, import_id)

    def imports(self, **params: object) -> Json:
        """A page of such imports. Takes `limit` (50) and `offset`."""
        return self._object("imports", params)

    def import_status(self, import_id: str, **params: object) -> Json:
        """How one is going."""
        return self._object("import_status", params, import_id)

    def server(self, name: str, **params: object) -> Json:
        """The record of a server that was exported to or imported from."""
        return self._object("server", params, name)

    def index_recovery(self, **params: object) -> Json:
        """When the search index was last recovered, from Atlas 2.4."""
        return self._object("index_recovery", params)

    def start_index_recovery(self, start_time: str, **params: object) -> None:
        """Indexes again what has changed since a time, in ISO 8601."""
        self._call("start_index_recovery", params, start_time)

    def post_notifications(self, topic: str, records: Iterable[str], **params: object) -> None:
        """Has the server copy record values to a Kafka topic, unread, from Atlas 2.4. A hook does this with a spool
        behind it."""
        self._call("post_notifications", params, topic, as_list(records))

    def audits(self, guid: Id, **params: object) -> list[Json]:
        """A page of an entity's history, newest first. Takes `count` (100), `startKey` (inclusive) and `auditAction`;
        or `offset`, `sortBy` and `sortOrder`. See `audits_all`."""
        return self._list("audits", params, self._guid(guid))

    def admin_audits(self, filters: Iterable[Json], limit: int, offset: int, **params: object) -> list[Json]:
        """A page of the purges, imports and other acts of administration that meet every filter, such as one on
        `operation` or `runId`."""
        return self._list("admin_audits", params, as_list(filters), limit, offset)

    def age_out_audits(self, criteria: Json, **params: object) -> list[Json]:
        """Starts tasks that remove old audits, from Atlas 2.4. Takes `useAuditConfig`."""
        return self._list("age_out_audits", params, criteria)

    def purge_summary(self, row_guid: str, **params: object) -> Json:
        """The counts of a purge, by the guid of its `SUMMARY` row. See `purge_run`."""
        return self._object("purge_summary", params, row_guid)

    def purge_batches(self, row_guid: str, **params: object) -> list[str]:
        """The guids of its `BATCH` rows."""
        return self._list("purge_batches", params, row_guid)

    def purge_details(self, row_guid: str, **params: object) -> list[Json]:
        """A page of the entities that any purge row purged. Takes `limit` (10) and `offset`."""
        return self._list("purge_details", params, row_guid)

    def type_defs(self, **params: object) -> Json:
        """All types. Takes `type` (such as `entity`), `name`, `supertype` and `servicetype`, and `notname`,
        `notsupertype` and `notservicetype`."""
        return self._object("type_defs", params)

    def type_headers(self, **params: object) -> list[Json]:
        """Their names, guids and kinds alone. Takes the same as `type_defs`."""
        return self._list("type_headers", params)

    def type_def(self, name: str, category: str | None = None, **params: object) -> Json:
        """One type, of the given kind or of any."""
        return self._object("type_def", params, name, category)

    def type_def_by_guid(self, guid: str, category: str | None = None, **params: object) -> Json:
        """The same, by guid."""
        return self._object("type_def_by_guid", params, guid, category)

    def create_types(self, defs: Json, **params: object) -> Json:
        """Fails if one exists. `ensure_types` does not."""
        return self._object("create_types", params, defs)

    def update_types(self, defs: Json, **params: object) -> Json:
        """Replaces definitions. No attribute may go, and a new one must be optional."""
        return self._object("update_types", params, defs)

    def delete_types(self, defs: Json, **params: object) -> None:
        """Deletes types that nothing uses. Takes `force`."""
        self._call("delete_types", params, defs)

    def delete_type(self, name: str, **params: object) -> None:
        """Deletes one. Takes `force`."""
        self._call("delete_type", params, name)
