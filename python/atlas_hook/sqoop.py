"""Apache Sqoop."""

from __future__ import annotations

from atlas_hook._builder import Builder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from atlas_hook._builder import Attributes

__all__ = ["Transfer"]


class Transfer(Builder):
    """An `import` into a Hive table, or an `export` from one. It needs the other side's `table` or `query` too."""

    def __init__(
        self,
        operation: str,
        url: str,
        hive_table: str,
        *,
        table: str | None = None,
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
            builder="sqoop_transfer",
            operation=operation,
            url=url,
            hive_table=hive_table,
            table=table,
            query=query,
        )
