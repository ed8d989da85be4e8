"""Apache HBase."""

from __future__ import annotations

from atlas_hook._builder import Builder, as_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from atlas_hook._builder import Attributes

__all__ = ["Table"]


class Table(Builder):
    """A table named `namespace:table`."""

    def __init__(
        self,
        name: str,
        *,
        families: Iterable[str] = (),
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
            builder="hbase_table",
            name=name,
            families=as_list(families),
        )
