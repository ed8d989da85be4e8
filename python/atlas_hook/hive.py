"""Apache Hive."""

from __future__ import annotations

from atlas_hook._builder import Builder, as_list, column_list, lineage_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from datetime import datetime

    from atlas_hook._builder import Attributes, Columns, Lineage

__all__ = ["Database", "Query", "Table"]


class Database(Builder):
    """A database."""

    def __init__(
        self,
        name: str,
        *,
        location: str | None = None,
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
            builder="hive_database",
            name=name,
            location=location,
        )


class Table(Builder):
    """A table named `db.table`, or with `view_text` a view. Give all columns or none: Atlas deletes the others."""

    def __init__(
        self,
        name: str,
        *,
        columns: Columns = (),
        partition_keys: Columns = (),
        comment: str | None = None,
        owner: str | None = None,
        location: str | None = None,
        view_text: str | None = None,
        created: datetime | int | None = None,
        attributes: Attributes = None,
        classifications: Iterable[str] = (),
        description: str | None = None,
    ) -> None:
        super().__init__(
            attributes,
            classifications,
            description=description,
            builder="hive_table",
            name=name,
            columns=column_list(columns),
            # The default leaves the keys in Atlas as they are. An empty list says that the table has none.
            partition_keys=None if partition_keys == () else column_list(partition_keys),
            comment=comment,
            owner=owner,
            location=location,
            view_text=view_text,
            created_ms=created,
        )

    def column(self, name: str) -> Builder:
        """One of its columns, for a client's calls, or to drop."""
        return Builder(builder="column", of=self, name=name)

    def rename(self, to: str) -> Builder:
        """The events that rename it and its columns, which keep their tags and lineage."""
        return Builder(builder="rename_table", table=self, to=to)

    def rename_column(self, column: str, to: str) -> Builder:
        """The events that rename one of its columns."""
        return Builder(builder="rename_column", table=self, column=column, to=to)


class Query(Builder):
    """One run of a Hive statement: its process, an execution, and column lineage."""

    def __init__(
        self,
        text: str,
        *,
        inputs: Iterable[Builder | str] = (),
        outputs: Iterable[Builder | str] = (),
        columns: Lineage = (),
        operation: str | None = None,
        write_type: str | None = None,
        id: str | None = None,
        user: str | None = None,
        started: datetime | int | None = None,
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
            builder="hive_query",
            text=text,
            inputs=as_list(inputs),
            outputs=as_list(outputs),
            columns=lineage_list(columns),
            operation=operation,
            write_type=write_type,
            id=id,
            user=user,
            started_ms=started,
        )
