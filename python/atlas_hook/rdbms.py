"""Relational databases."""

from __future__ import annotations

from atlas_hook._builder import Builder, column_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from atlas_hook._builder import Attributes, Columns

__all__ = ["Table"]


class Table(Builder):
    """A table, by its database's URL, such as `postgresql://db1/shop`, and a name such as `public.orders`.

    OpenLineage's namespace and name do as well, such as `snowflake://org-account` or `bigquery`, with
    `shop.public.orders`.
    """

    def __init__(
        self,
        url: str,
        name: str,
        *,
        columns: Columns = (),
        comment: str | None = None,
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
            builder="rdbms_table",
            url=url,
            name=name,
            columns=column_list(columns),
            comment=comment,
        )

    def column(self, name: str) -> Builder:
        """One of its columns, for a client's calls, or to drop."""
        return Builder(builder="column", of=self, name=name)
