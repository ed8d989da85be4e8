"""Apache Storm."""

from __future__ import annotations

from atlas_hook._builder import Builder, Part, as_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from atlas_hook._builder import Attributes

__all__ = ["Node", "Topology"]


class Node(Part):
    """A spout, or with the names of its inputs a bolt."""

    def __init__(
        self,
        name: str,
        class_name: str,
        *,
        inputs: Iterable[str] = (),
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
            class_name=class_name,
            inputs=as_list(inputs),
        )


class Topology(Builder):
    """A topology."""

    def __init__(
        self,
        name: str,
        *,
        inputs: Iterable[Builder] = (),
        outputs: Iterable[Builder] = (),
        nodes: Iterable[Node] = (),
        id: str | None = None,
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
            builder="storm_topology",
            name=name,
            inputs=as_list(inputs),
            outputs=as_list(outputs),
            nodes=as_list(nodes),
            id=id,
        )
