"""Entities, with their classifications, labels, business metadata, relationships and lineage."""

from __future__ import annotations

from collections.abc import Iterable

from atlas_hook._builder import Builder, as_list
from atlas_hook._client.calls import Calls, Id, Json, classification_list, require_entity, with_referred


class Entities(Calls):
    def entity(self, entity: Id, **params: object) -> Json:
        """An entity, with those that it owns. By name, only an active one is found."""
        return self._object("entity", params, self._id(entity))

    def entity_header(self, entity: Id, **params: object) -> Json:
        """An entity in brief."""
        return self._object("entity_header", params, self._id(entity))

    def entities(self, guids: Iterable[Id], **params: object) -> Json:
        """Any number of entities. One unknown guid fails the call."""
        return self._object("entities", params, self._guids(guids))

    def entities_by_attributes(self, type_name: str, attributes: Iterable[Json], **params: object) -> Json:
        """Any number of entities of one type, each by its unique attributes. Misses are left out, and the order is
        not kept."""
        return self._object("entities_by_attributes", params, type_name, as_list(attributes))

    def upsert_entity(self, entity: Json | Builder, **params: object) -> Json:
        """Creates an entity, or updates the one with its guid or unique attribute."""
        if isinstance(entity, Builder):
            return self.upsert_entities(entity, **params)
        return self._object("upsert_entity", params, with_referred(entity))

    def upsert_entities(self, entities: Json | Builder | Iterable[Json | Builder], **params: object) -> Json:
        """The same for several, in one transaction. For thousands, see `upsert_all`."""
        return self._object("upsert_entities", params, self._entity_list(entities))

    def partial_update(self, entity: Id, changes: Json, **params: object) -> Json:
        """Sets the attributes that `changes` has, on the entity with these unique attributes. A new `qualifiedName`
        renames it."""
        return self._object("partial_update", params, self._id(entity), with_referred(require_entity(changes)))

    def set_attribute(self, guid: Id, name: str, value: object, **params: object) -> Json:
        """Sets one attribute, which must be a primitive or a single reference."""
        return self._object("set_attribute", params, self._guid(guid), name, value)

    def delete_entity(self, entity: Id, **params: object) -> Json:
        """Marks an entity as deleted, with those that it owns. If there is none, nothing changes."""
        return self._object("delete_entity", params, self._id(entity))

    def delete_entities(self, guids: Iterable[Id], **params: object) -> Json:
        """The same for any number, in transactions of about 140. One that is given by name must exist."""
        return self._object("delete_entities", params, self._guids(guids))

    def classifications(self, guid: Id, **params: object) -> Json:
        """An entity's tags, with those that propagated to it."""
        return self._object("classifications", params, self._guid(guid))

    def classification(self, guid: Id, name: str, **params: object) -> Json:
        """One of them."""
        return self._object("classification", params, self._guid(guid), name)

    def add_classifications(self, entity: Id, tags: Iterable[Json | str], **params: object) -> None:
        """Fails if the entity has one of them already, which `ensure_classifications` does not."""
        self._call("add_classifications", params, self._id(entity), classification_list(tags))

    def update_classifications(self, entity: Id, tags: Iterable[Json], **params: object) -> None:
        """Changes tags that the entity has."""
        self._call("update_classifications", params, self._id(entity), as_list(tags))

    def remove_classification(self, entity: Id, name: str, **params: object) -> None:
        """By guid it takes `associatedEntityGuid`, to block a tag that propagated from that entity."""
        self._call("remove_classification", params, self._id(entity), name)

    def classify(self, tag: Json, guids: Iterable[Id], **params: object) -> None:
        """Adds a tag to many entities. Takes `skipFailedEntities`."""
        self._call("classify", params, tag, self._guids(guids))

    def classify_by_name(self, tag: Json, type_name: str, qualified_names: Iterable[str], **params: object) -> None:
        """The same, by qualified names. Atlas 2.1 lacks this."""
        self._call("classify_by_name", params, tag, type_name, as_list(qualified_names))

    def set_classifications(self, headers: Json, **params: object) -> str:
        """Gives each entity, found by its unique attributes, exactly the tags in its header, and returns a report in
        text."""
        return str(self._call("set_classifications", params, headers))

    def classified_since(self, time_ms: int, **params: object) -> Json:
        """The entities whose tags have changed since a time, in milliseconds."""
        return self._object("classified_since", params, time_ms)

    def add_labels(self, entity: Id, labels: Iterable[str], **params: object) -> None:
        """Adds to those that it has."""
        self._call("add_labels", params, self._id(entity), as_list(labels))

    def set_labels(self, entity: Id, labels: Iterable[str], **params: object) -> None:
        """Replaces all that it has."""
        self._call("set_labels", params, self._id(entity), as_list(labels))

    def remove_labels(self, entity: Id, labels: Iterable[str], **params: object) -> None:
        """Takes some away."""
        self._call("remove_labels", params, self._id(entity), as_list(labels))

    def set_business_metadata(self, guid: Id, groups: Json, **params: object) -> None:
        """Sets attributes, as `{group: {attribute: value}}`. Takes `isOverwrite`, to clear all others."""
        self._call("set_business_metadata", params, self._guid(guid), groups)

    def remove_business_metadata(self, guid: Id, groups: Json, **params: object) -> None:
        """Clears the attributes that are named in the same form."""
        self._call("remove_business_metadata", params, self._guid(guid), groups)

    def set_business_attributes(self, guid: Id, group: str, attributes: Json, **params: object) -> None:
        """Sets attributes of one group, as `{attribute: value}`."""
        self._call("set_business_attributes", params, self._guid(guid), group, attributes)

    def remove_business_attributes(self, guid: Id, group: str, attributes: Json, **params: object) -> None:
        """Clears attributes of one group."""
        self._call("remove_business_attributes", params, self._guid(guid), group, attributes)

    def business_metadata_template(self, **params: object) -> bytes:
        """The head of a CSV file for `import_business_metadata`."""
        return self._file("business_metadata_template", params)

    def import_business_metadata(self, file_name: str, content: bytes, **params: object) -> Json:
        """From a CSV or Excel file, which Atlas tells apart by the name."""
        return self._object("import_business_metadata", params, file_name, content)

    def relationship(self, guid: str, **params: object) -> Json:
        """One link. Takes `extendedInfo`, for the entities that it mentions."""
        return self._object("relationship", params, guid)

    def create_relationship(self, relationship: Json, **params: object) -> Json:
        """Fails if it exists."""
        return self._object("create_relationship", params, relationship)

    def update_relationship(self, relationship: Json, **params: object) -> Json:
        """Changes the attributes or the propagation of the link with this guid."""
        return self._object("update_relationship", params, relationship)

    def delete_relationship(self, guid: str, **params: object) -> None:
        """Fails if it is deleted already."""
        self._call("delete_relationship", params, guid)

    def lineage(self, entity: Id, **params: object) -> Json:
        """Takes `direction` (`INPUT`, `OUTPUT`, or by default `BOTH`) and `depth` (3; 0 for no limit)."""
        return self._object("lineage", params, self._id(entity))

    def lineage_on_demand(self, guid: Id, limits: Json, **params: object) -> Json:
        """With limits for each guid: `{guid: {direction, depth, inputRelationsLimit, outputRelationsLimit}}`. It
        needs Atlas 2.3, with `atlas.lineage.on.demand.enabled`."""
        return self._object("lineage_on_demand", params, self._guid(guid), limits)
