"""Glossaries, terms and categories."""

from __future__ import annotations

from collections.abc import Iterable

from atlas_hook._builder import as_list
from atlas_hook._client.calls import Calls, Id, Json


class Glossary(Calls):
    def glossaries(self, **params: object) -> list[Json]:
        """All glossaries."""
        return self._list("glossaries", params)

    def glossary(self, guid: str, **params: object) -> Json:
        """One glossary."""
        return self._object("glossary", params, guid)

    def glossary_detailed(self, guid: str, **params: object) -> Json:
        """With its terms and categories in full."""
        return self._object("glossary_detailed", params, guid)

    def glossary_terms(self, guid: str, **params: object) -> list[Json]:
        """Its terms."""
        return self._list("glossary_terms", params, guid)

    def glossary_term_headers(self, guid: str, **params: object) -> list[Json]:
        """Their names and guids alone."""
        return self._list("glossary_term_headers", params, guid)

    def glossary_categories(self, guid: str, **params: object) -> list[Json]:
        """Its categories."""
        return self._list("glossary_categories", params, guid)

    def glossary_category_headers(self, guid: str, **params: object) -> list[Json]:
        """Their names and guids alone."""
        return self._list("glossary_category_headers", params, guid)

    def term(self, guid: str, **params: object) -> Json:
        """One term."""
        return self._object("term", params, guid)

    def related_terms(self, guid: str, **params: object) -> Json:
        """The terms that it is related to, by the kind of relation."""
        return self._object("related_terms", params, guid)

    def category(self, guid: str, **params: object) -> Json:
        """One category."""
        return self._object("category", params, guid)

    def category_terms(self, guid: str, **params: object) -> list[Json]:
        """The terms in it."""
        return self._list("category_terms", params, guid)

    def related_categories(self, guid: str, **params: object) -> Json:
        """Its `parent` and `children`."""
        return self._object("related_categories", params, guid)

    def create_glossary(self, glossary: Json, **params: object) -> Json:
        """Fails if there is a glossary of this name."""
        return self._object("create_glossary", params, glossary)

    def update_glossary(self, glossary: Json, **params: object) -> Json:
        """Replaces the glossary with this guid."""
        return self._object("update_glossary", params, glossary)

    def partial_update_glossary(self, guid: str, fields: Json, **params: object) -> Json:
        """Sets some of its text fields, such as `shortDescription`."""
        return self._object("partial_update_glossary", params, guid, fields)

    def delete_glossary(self, guid: str, **params: object) -> None:
        """Deletes it, with its terms and categories."""
        self._call("delete_glossary", params, guid)

    def create_term(self, term: Json, **params: object) -> Json:
        """Fails if there is a term of this name."""
        return self._object("create_term", params, term)

    def create_terms(self, terms: Iterable[Json], **params: object) -> list[Json]:
        """The same for several."""
        return self._list("create_terms", params, as_list(terms))

    def update_term(self, term: Json, **params: object) -> Json:
        """Replaces the term with this guid."""
        return self._object("update_term", params, term)

    def partial_update_term(self, guid: str, fields: Json, **params: object) -> Json:
        """Sets some of its text fields, such as `shortDescription`."""
        return self._object("partial_update_term", params, guid, fields)

    def delete_term(self, guid: str, **params: object) -> None:
        """Deletes a term that no entity has."""
        self._call("delete_term", params, guid)

    def create_category(self, category: Json, **params: object) -> Json:
        """Fails if there is a category of this name."""
        return self._object("create_category", params, category)

    def create_categories(self, categories: Iterable[Json], **params: object) -> list[Json]:
        """The same for several."""
        return self._list("create_categories", params, as_list(categories))

    def update_category(self, category: Json, **params: object) -> Json:
        """Replaces the category with this guid."""
        return self._object("update_category", params, category)

    def partial_update_category(self, guid: str, fields: Json, **params: object) -> Json:
        """Sets some of its text fields, such as `shortDescription`."""
        return self._object("partial_update_category", params, guid, fields)

    def delete_category(self, guid: str, **params: object) -> None:
        """Deletes it, and leaves its terms."""
        self._call("delete_category", params, guid)

    def assigned_entities(self, term_guid: str, **params: object) -> list[Json]:
        """The entities that have a term, each with a `relationshipGuid`."""
        return self._list("assigned_entities", params, term_guid)

    def assign_term(self, term_guid: str, entities: Iterable[Id], **params: object) -> None:
        """The same as `ensure_term`."""
        ids = [self._id(entity) for entity in as_list(entities)]
        self._call("ensure_term", params, term_guid, ids)

    def ensure_term(self, term_guid: str, entities: Iterable[Id]) -> None:
        """Gives a term to those of the entities that lack it."""
        self.assign_term(term_guid, entities)

    def unassign_term(self, term_guid: str, entities: Iterable[Id], **params: object) -> None:
        """Takes it away from those of the entities that have it."""
        guids = set(self._guids(entities))
        assigned = [entity for entity in self.assigned_entities(term_guid) if entity["guid"] in guids]
        if assigned:
            self._call("unassign_term", params, term_guid, assigned)

    def glossary_template(self, **params: object) -> bytes:
        """The head of a CSV file for `import_glossary`."""
        return self._file("glossary_template", params)

    def import_glossary(self, file_name: str, content: bytes, **params: object) -> Json:
        """Terms from a CSV or Excel file, which Atlas tells apart by the name."""
        return self._object("import_glossary", params, file_name, content)
