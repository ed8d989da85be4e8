"""The one way from a method to the native client."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Union

from atlas_hook import _logs, _native
from atlas_hook._builder import Builder, as_list
from atlas_hook._errors import RestError
from atlas_hook._settings import file_and_keys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from atlas_hook._settings import Config

Json = dict[str, Any]
Id = Union[str, tuple[str, str], Builder, Json]
"""A guid, a type with a qualified name, a builder, or Atlas's object id."""


class Calls:
    def __init__(self, config: Config = None, *, settings: Mapping[str, object] | None = None) -> None:
        self._native = _native.Client(file_and_keys(config, settings))
        _logs.watch()

    def _call(self, name: str, params: Mapping[str, object], *arguments: object) -> Any:
        pairs = [(key, item) for key, value in params.items() for item in _texts(value)]
        return self._native.call(name, arguments, pairs)

    def _object(self, name: str, params: Mapping[str, object], *arguments: object) -> Json:
        return json.loads(self._call(name, params, *arguments)) or {}

    def _list(self, name: str, params: Mapping[str, object], *arguments: object) -> list[Any]:
        return json.loads(self._call(name, params, *arguments)) or []

    def _file(self, name: str, params: Mapping[str, object], *arguments: object) -> bytes:
        return bytes(self._call(name, params, *arguments))

    def _pages(self, name: str, params: Mapping[str, object], *arguments: object) -> Iterator[Json]:
        pager = self._call(name, params, *arguments)
        # The pager gives `None` after its last hit.
        return map(json.loads, iter(pager.next, None))

    def _id(self, entity: Id) -> Json:
        if isinstance(entity, Builder):
            entity = self._native.identify(entity)
        if isinstance(entity, tuple):
            return {"typeName": entity[0], "uniqueAttributes": {"qualifiedName": entity[1]}}
        if isinstance(entity, str):
            return {"guid": entity}
        return entity

    def _guid(self, entity: Id) -> str:
        """For the routes that take only a guid. An entity that is given by name is looked up."""
        found = self._id(entity)
        if "guid" not in found:
            found = self._object("entity_header", {}, found)
        return str(found["guid"])

    def _guids(self, entities: Iterable[Id]) -> list[str]:
        return [self._guid(entity) for entity in as_list(entities)]

    def _entity_list(self, entities: Json | Builder | Iterable[Json | Builder]) -> Json:
        if isinstance(entities, dict) and "entities" in entities:
            return entities
        items = as_list(entities)
        builders = [item for item in items if isinstance(item, Builder)]
        plain = [item for item in items if not isinstance(item, Builder)]
        built: Json = json.loads(self._native.entities(builders)) if builders else {}
        return {**built, "entities": [*built.get("entities", []), *plain]}


def _texts(value: object) -> list[str]:
    """The values of one query parameter."""
    items = value if isinstance(value, (list, tuple)) else [value]
    return [_text(item) for item in items if item is not None]


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def with_referred(entity: Json) -> Json:
    return entity if "entity" in entity else {"entity": entity}


def require_entity(given: Json) -> Json:
    """Atlas's form ignores any other key, so a builder or bare attributes would change nothing, and raise nothing."""
    known = ("entity", "typeName", "attributes", "relationshipAttributes", "customAttributes")
    has_only_unknown_keys = isinstance(given, dict) and bool(given) and given.keys().isdisjoint(known)
    if isinstance(given, Builder) or has_only_unknown_keys:
        why = 'give an entity in the form of the REST API, such as {"attributes": {"owner": "ann"}}'
        raise RestError(why, "invalid_call", status=None, code=None, retryable=False)
    return given


def classification_list(tags: Iterable[Json | str]) -> list[Json]:
    return [{"typeName": tag} if isinstance(tag, str) else tag for tag in as_list(tags)]
