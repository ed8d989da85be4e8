"""The REST client."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from atlas_hook._builder import Builder, as_list
from atlas_hook._client.admin import Admin
from atlas_hook._client.calls import Id, Json, classification_list, require_entity
from atlas_hook._client.entities import Entities
from atlas_hook._client.glossary import Glossary
from atlas_hook._client.search import Search


class Client(Admin, Entities, Glossary, Search):
    """Atlas's REST API at `atlas.rest.address`; `config` is as for a hook. Any thread may use it.

    Bodies and replies are dicts and lists in Atlas's own form. An entity is named by its guid, by a tuple of type and
    qualified name, or by a builder. Further keyword arguments become query parameters. A failed call raises
    `RestError`.
    """

    def request(self, method: str, route: str, body: object = None, **params: object) -> bytes:
        """Sends any request to a route under `/api/atlas/`, and gives the body of the reply."""
        return self._file("request", params, method, route, body)

    def search_all(self, parameters: Json) -> Iterator[Json]:
        """Every hit of a basic search, page by page."""
        return self._pages("search_all", {}, parameters)

    def search_dsl_all(self, query: str, **params: object) -> Iterator[Json]:
        """Every hit of a search in Atlas's query language."""
        return self._pages("search_dsl_all", params, query)

    def audits_all(self, guid: Id) -> Iterator[Json]:
        """An entity's whole audit, the newest first."""
        return self._pages("audits_all", {}, self._guid(guid))

    def upsert_all(self, entities: Json | Builder | Iterable[Json | Builder]) -> Json:
        """Writes any number of linked entities, in batches that keep their references resolvable."""
        return self._object("upsert_all", {}, self._entity_list(entities))

    def update(self, old: Json, new: Json) -> Json:
        """Sends only what differs between two states of an entity, each bare or as `entity` gives it."""
        old_entity = require_entity(old).get("entity", old)
        new_entity = require_entity(new).get("entity", new)
        return self._object("update", {}, old_entity, new_entity)

    def apply(self, notification: Json | Builder) -> Json:
        """Does what a hook notification or a builder says, at once. Of a rename's steps, it gives the last reply."""
        if not isinstance(notification, Builder):
            return self._object("apply", {}, notification)
        replies = []
        for step in self._native.notifications(notification):
            replies.append(self.apply(json.loads(step)))
        return replies[-1]

    def ensure_classifications(self, entity: Id, tags: Iterable[Json | str]) -> None:
        """Gives an entity the tags that it lacks, and updates those that it has. A tag may be just its name."""
        self._call("ensure_classifications", {}, self._id(entity), classification_list(tags))

    def ensure_types(self, types: Json) -> Json:
        """Creates what is missing and updates what differs. Gives the names `created`, `updated` and `unchanged`."""
        return self._object("ensure_types", {}, types)

    def purge(self, guids: Iterable[str], *, at_once: int = 2) -> Json:
        """Purges any number of deleted entities. Gives what was `purged`, `skipped` and `failed`, and the `runs`."""
        return self._object("purge", {}, as_list(guids), at_once)

    def purge_run(self, run_id: str) -> Json:
        """One run's `summary`, `batches` and `purged`."""
        return self._object("purge_run", {}, run_id)
