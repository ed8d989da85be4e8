"""Search."""

from __future__ import annotations

from atlas_hook._client.calls import Calls, Id, Json


class Search(Calls):
    def search(self, parameters: Json, **params: object) -> Json:
        """A basic search."""
        return self._object("search", params, parameters)

    def search_by_params(self, **params: object) -> Json:
        """The same, by `query`, `typeName`, `classification`, `excludeDeletedEntities`, `sortBy`, `sortOrder` and
        `marker` in the URL."""
        return self._object("search_by_params", params)

    def search_dsl(self, query: str, **params: object) -> Json:
        """In Atlas's query language. Takes `typeName` and `classification`."""
        return self._object("search_dsl", params, query)

    def search_full_text(self, query: str, **params: object) -> Json:
        """In all text. Takes `excludeDeletedEntities`."""
        return self._object("search_full_text", params, query)

    def search_attribute(self, type_name: str, attribute: str, prefix: str, **params: object) -> Json:
        """By the start of one attribute."""
        return self._object("search_attribute", params, type_name, attribute, prefix)

    def search_related(self, guid: Id, relation: str, **params: object) -> Json:
        """The entities that one is linked to by an attribute, such as `columns`. Takes `attributes`, `sortBy`,
        `sortOrder`, `excludeDeletedEntities` and `getApproximateCount`."""
        return self._object("search_related", params, self._guid(guid), relation)

    def quick_search(self, parameters: Json, **params: object) -> Json:
        """Free text, with counts by type and owner."""
        return self._object("quick_search", params, parameters)

    def quick_search_by_params(self, **params: object) -> Json:
        """The same, by `query`, `typeName`, `excludeDeletedEntities`, `sortBy` and `sortOrder` in the URL."""
        return self._object("quick_search_by_params", params)

    def suggestions(self, prefix: str, **params: object) -> Json:
        """Completions for a search box. Takes `fieldName`."""
        return self._object("suggestions", params, prefix)

    def saved_searches(self, **params: object) -> list[Json]:
        """A user's saved searches. Takes `user`."""
        return self._list("saved_searches", params)

    def saved_search(self, name: str, **params: object) -> Json:
        """One of them. Takes `user`."""
        return self._object("saved_search", params, name)

    def create_saved_search(self, search: Json, **params: object) -> Json:
        """Fails if the user has one of this name."""
        return self._object("create_saved_search", params, search)

    def update_saved_search(self, search: Json, **params: object) -> Json:
        """Replaces one."""
        return self._object("update_saved_search", params, search)

    def delete_saved_search(self, guid: str, **params: object) -> None:
        """Deletes one."""
        self._call("delete_saved_search", params, guid)

    def run_saved_search(self, name: str, **params: object) -> Json:
        """Runs one. Takes `user`."""
        return self._object("run_saved_search", params, name)

    def run_saved_search_by_guid(self, guid: str, **params: object) -> Json:
        """The same, by guid."""
        return self._object("run_saved_search_by_guid", params, guid)
