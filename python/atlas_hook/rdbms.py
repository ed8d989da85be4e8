"""Relational databases."""

from __future__ import annotations

from atlas_hook._builder import Builder, Part, as_list, column_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from sqlalchemy import URL, Engine

    from atlas_hook._builder import Attributes, Columns

__all__ = ["ForeignKey", "Table", "reflect"]


class ForeignKey(Part):
    """A foreign key. `referenced_table` is named as its own table is, by the same URL."""

    def __init__(
        self,
        name: str,
        referenced_table: str,
        *,
        columns: Iterable[str] = (),
        referenced_columns: Iterable[str] = (),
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
            referenced_table=referenced_table,
            columns=as_list(columns),
            referenced_columns=as_list(referenced_columns),
        )


class Table(Builder):
    """A table, by its database's URL, such as `postgresql://db1/shop`, and a name such as `public.orders`.

    OpenLineage's namespace and name do as well, such as `snowflake://org-account` or `bigquery`, with
    `shop.public.orders`. A `view_text` makes it a view. Give all `foreign_keys` or `None`.
    """

    def __init__(
        self,
        url: str,
        name: str,
        *,
        columns: Columns = (),
        comment: str | None = None,
        view_text: str | None = None,
        foreign_keys: Iterable[ForeignKey] | None = None,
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
            view_text=view_text,
            foreign_keys=None if foreign_keys is None else as_list(foreign_keys),
        )

    def column(self, name: str) -> Builder:
        """One of its columns, for a client's calls, or to drop."""
        return Builder(builder="column", of=self, name=name)


def reflect(database: str | URL | Engine, schemas: Iterable[str] | None = None) -> Iterable[Table]:
    """The tables and views of a database, for `Hook.sync`. `database` is a URL or an engine of SQLAlchemy's.

    With no `schemas`, all are read but the system's own. It connects when it is iterated, and only reads definitions.
    It needs SQLAlchemy 2, and the database's driver.
    """
    try:
        from atlas_hook._reflect import Reflection
    except ImportError as error:
        raise ImportError(f"reflect needs SQLAlchemy 2; run pip install 'sqlalchemy>=2': {error}") from error
    return Reflection(database, None if schemas is None else as_list(schemas))
