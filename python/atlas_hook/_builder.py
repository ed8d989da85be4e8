"""The base of the builders, and those that belong to no one system. Names and messages are made natively."""

from __future__ import annotations

from atlas_hook import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, Optional, Union

    Attributes = Optional[Mapping[str, object]]
    Columns = Union[Mapping[str, str], Iterable[Union["Column", tuple[str, str], tuple[str, str, str]]]]
    Lineage = Union[Mapping[str, Iterable[str]], Iterable["ColumnLineage"]]

# An empty list of these says that the table has none. Any other empty field says nothing.
_KEPT_WHEN_EMPTY = ("partition_keys", "foreign_keys")


class Part:
    """Every part takes a `description`, an `owner`, `attributes`, any of its Atlas type, and `classifications`, tags
    whose types exist. Parts that were given the same are equal."""

    def __init__(self, attributes: Attributes = None, classifications: Iterable[str] = (), **fields: object) -> None:
        fields.update(attributes=dict(attributes or {}), classifications=as_list(classifications))
        self._atlas_hook_description = {
            key: value
            for key, value in fields.items()
            if value not in (None, [], {}) or (value == [] and key in _KEPT_WHEN_EMPTY)
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self._atlas_hook_description == other._atlas_hook_description

    def __hash__(self) -> int:
        texts = {(key, value) for key, value in self._atlas_hook_description.items() if isinstance(value, str)}
        return hash(frozenset(texts))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({_shown('', self._atlas_hook_description)!r})"


class Builder(Part):
    """What a hook can emit."""

    def type_name(self) -> str:
        """The Atlas type of its entity."""
        type_name, _ = _native.identify(self, "")
        return type_name

    def qualified_name(self, namespace: str = "primary") -> str:
        """The name that its entity has in Atlas. `namespace` is the sender's `atlas.metadata.namespace`."""
        _, qualified_name = _native.identify(self, namespace)
        return qualified_name

    def drop(self) -> Builder:
        """The event that deletes it, with all that it owns."""
        return Builder(builder="drop", of=self)


class Column(Part):
    """A column. A tuple such as `("id", "bigint")` does as well."""

    def __init__(
        self,
        name: str,
        data_type: str,
        comment: str | None = None,
        *,
        attributes: Attributes = None,
        classifications: Iterable[str] = (),
        description: str | None = None,
        owner: str | None = None,
    ) -> None:
        super().__init__(
            attributes,
            classifications,
            description=description,
            owner=owner,
            name=name,
            data_type=data_type,
            comment=comment,
        )


class ColumnLineage(Part):
    """Where a column, named `db.table.column` or `schema.table.column`, comes from. A mapping from output to inputs
    does as well."""

    def __init__(
        self,
        output: str,
        inputs: Iterable[str],
        *,
        expression: str | None = None,
        attributes: Attributes = None,
        classifications: Iterable[str] = (),
        description: str | None = None,
        owner: str | None = None,
    ) -> None:
        super().__init__(
            attributes,
            classifications,
            description=description,
            owner=owner,
            output=output,
            inputs=as_list(inputs),
            expression=expression,
        )


class Item(Builder):
    """An entity of any type that has a name. To be an input or an output, its type must be a `DataSet`."""

    def __init__(
        self,
        type_name: str,
        name: str,
        *,
        attributes: Attributes = None,
        classifications: Iterable[str] = (),
        description: str | None = None,
        owner: str | None = None,
    ) -> None:
        super().__init__(
            attributes,
            classifications,
            description=description,
            owner=owner,
            builder="item",
            type_name=type_name,
            name=name,
        )


class Reference(Builder):
    """An entity that exists already, by its type and its whole qualified name, such as `sales.orders@primary`. As an
    input or an output it is only linked to, where an `Item` is written."""

    def __init__(self, type_name: str, qualified_name: str) -> None:
        super().__init__(builder="reference", type_name=type_name, qualified_name=qualified_name)


class Job(Builder):
    """Any job, with its lineage. It is one process however often it runs."""

    def __init__(
        self,
        name: str,
        *,
        inputs: Iterable[Builder | str] = (),
        outputs: Iterable[Builder | str] = (),
        columns: Lineage = (),
        type_name: str | None = None,
        query: str | None = None,
        attributes: Attributes = None,
        classifications: Iterable[str] = (),
        description: str | None = None,
        owner: str | None = None,
    ) -> None:
        super().__init__(
            attributes,
            classifications,
            description=description,
            owner=owner,
            builder="job",
            name=name,
            inputs=as_list(inputs),
            outputs=as_list(outputs),
            columns=lineage_list(columns),
            type_name=type_name,
            query=query,
        )


class Path(Builder):
    """A folder or a file, by its URI: HDFS, S3, ADLS, GCS, Ozone or any other."""

    def __init__(
        self,
        uri: str,
        *,
        attributes: Attributes = None,
        classifications: Iterable[str] = (),
        description: str | None = None,
        owner: str | None = None,
    ) -> None:
        super().__init__(attributes, classifications, description=description, owner=owner, builder="path", uri=uri)


def _shown(key: object, value: object) -> object:
    """The value without its secrets, since a `repr` ends up in logs and tracebacks."""
    if isinstance(value, dict):
        return {name: _shown(name, item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_shown(key, item) for item in value]
    if isinstance(value, str):
        without_surrogates = value.encode(errors="replace").decode()
        return _native.shown(str(key), without_surrogates)
    return value


def as_list(items: Iterable[Any] | Part) -> list[Any]:
    """One item stands for a list of it: a text is never taken letter by letter."""
    return [items] if isinstance(items, (str, bytes, dict, Part)) else list(items)


def column_list(columns: Columns) -> list[object]:
    items = as_list(columns.items() if hasattr(columns, "items") else columns)
    return [Column(*item) if isinstance(item, (tuple, list)) else item for item in items]


def lineage_list(columns: Lineage) -> list[object]:
    if hasattr(columns, "items"):
        return [ColumnLineage(output, inputs) for output, inputs in columns.items()]
    return as_list(columns)
