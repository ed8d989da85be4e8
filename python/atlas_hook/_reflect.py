"""A database's tables, as SQLAlchemy's inspector gives them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from sqlalchemy import URL, Engine, Inspector, NullPool, create_engine, inspect
from sqlalchemy.engine import ObjectKind
from sqlalchemy.engine.interfaces import ReflectedColumn, ReflectedForeignKeyConstraint
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import NullType

from atlas_hook import _native
from atlas_hook._builder import Column
from atlas_hook.rdbms import ForeignKey, Table

SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "pg_catalog", "sys"}
# SQLAlchemy gives these engines' databases as schemas.
WITHOUT_SCHEMAS = {"mariadb", "mysql", "sqlite"}


class Reflection:
    """Each pass over it reads the database again."""

    def __init__(self, database: str | URL | Engine, schemas: list[str] | None) -> None:
        self._engine = database if isinstance(database, Engine) else create_engine(database, poolclass=NullPool)
        url = self._engine.url
        self._url = url.render_as_string(hide_password=True)
        if url.get_backend_name() == "sqlite":
            if not isinstance(database, Engine) and not os.path.isfile(url.database or ""):
                raise FileNotFoundError(f"there is no SQLite file {url.database!r}")
            # Two files must not share a name, wherever a job runs.
            self._url = f"sqlite://{os.path.abspath(url.database or '')}"
            if schemas is None:
                schemas = ["main"]
        elif url.get_backend_name() in WITHOUT_SCHEMAS and url.database and schemas is None:
            schemas = [url.database]
        self._schemas = schemas
        # A sync must also find the tables of a schema that is now empty, or gone.
        schema_patterns = ["*"] if schemas is None else schemas
        self._atlas_hook_patterns = [Table(self._url, f"{schema}.*") for schema in schema_patterns]

    def __iter__(self) -> Iterator[Table]:
        with self._engine.connect() as connection:
            if connection.dialect.name == "postgresql":
                # A key's target comes without its schema if that is on the search path.
                connection.exec_driver_sql("SET LOCAL search_path = pg_catalog")
            present = inspect(connection).get_schema_names()
            user_schemas = [schema for schema in present if schema.lower() not in SYSTEM_SCHEMAS]
            wanted = user_schemas if self._schemas is None else self._schemas
            for schema in wanted:
                if schema not in present:
                    raise ValueError(f"the database has no schema {schema!r}; it has {', '.join(user_schemas)}")
                # Each schema gets a new inspector, since one keeps in memory all that it has read.
                yield from self._tables(inspect(connection), schema)

    def _tables(self, inspector: Inspector, schema: str) -> Iterator[Table]:
        views = set(inspector.get_view_names(schema))
        with suppress(NotImplementedError):
            views.update(inspector.get_materialized_view_names(schema))
        columns, failures = _columns(inspector, schema, views)
        names = {name for _, name in columns} | views | set(inspector.get_table_names(schema))
        primary_keys = inspector.get_multi_pk_constraint(schema)
        foreign_keys = inspector.get_multi_foreign_keys(schema)
        has_comments = inspector.dialect.supports_comments
        comments = inspector.get_multi_table_comment(schema, kind=ObjectKind.ANY) if has_comments else {}
        for name in sorted(names):
            key = (schema, name)
            if key not in columns:
                yield Unreadable(self._url, f"{schema}.{name}", failures.get(name, "its columns cannot be read"))
                continue
            primary_key = primary_keys[key]["constrained_columns"] if key in primary_keys else []
            comment = comments[key]["text"] if key in comments else None
            own_keys = [found for found in foreign_keys.get(key, []) if not _is_dangling(found, schema, names)]
            yield Table(
                self._url,
                f"{schema}.{name}",
                columns=[_column(column, primary_key, inspector) for column in columns[key]],
                comment=_comment(comment, inspector),
                view_text=inspector.get_view_definition(name, schema) if name in views else None,
                foreign_keys=[_foreign_key(foreign_key, schema, name) for foreign_key in own_keys],
                attributes={"type": "VIEW" if name in views else "TABLE"},
            )


class Unreadable(Table):
    """A table that cannot be read. It exists, and so is not stale. A sync reports it as failed."""

    def __init__(self, url: str, name: str, why: str) -> None:
        super().__init__(url, name)
        self._atlas_hook_unreadable = why


def _columns(
    inspector: Inspector, schema: str, views: set[str]
) -> tuple[dict[tuple[str | None, str], list[ReflectedColumn]], dict[str, str]]:
    """The columns of each table and view, and the reason for each view that is broken."""
    columns = inspector.get_multi_columns(schema)
    failures = {}
    for view in views:
        try:
            columns[schema, view] = inspector.get_columns(view, schema)
        except SQLAlchemyError as error:
            failures[view] = str(error).partition("\n")[0]
    return columns, failures


def _column(column: ReflectedColumn, primary_key: list[str], inspector: Inspector) -> Column:
    name = column["name"]
    default = column.get("default")
    is_typed = not isinstance(column["type"], NullType)
    attributes = {
        "isNullable": column["nullable"],
        "isPrimaryKey": name in primary_key,
        "default_value": _default(name, str(default or "")),
    }
    data_type = column["type"].compile(inspector.dialect) if is_typed else ""
    return Column(name, data_type, _comment(column.get("comment"), inspector), attributes=attributes)


def _default(column: str, expression: str) -> str:
    """A text is masked if the column's name suggests a secret, and otherwise loses any credentials."""
    return _native.shown(f"default.{column}", expression) if "'" in expression else expression


def _comment(text: str | None, inspector: Inspector) -> str | None:
    """An empty comment clears the one in Atlas. `None`, for an engine that has no comments, leaves it."""
    return (text or "") if inspector.dialect.supports_comments else None


def _is_dangling(key: ReflectedForeignKeyConstraint, schema: str, names: set[str]) -> bool:
    """SQLite and MySQL allow a key to a table that does not exist, which would come to exist in the catalog."""
    target = key["referred_table"]
    is_listed = target in names or any(target.lower() == name.lower() for name in names)
    return key["referred_schema"] in (None, schema) and not is_listed


def _foreign_key(key: ReflectedForeignKeyConstraint, schema: str, table: str) -> ForeignKey:
    columns = key["constrained_columns"]
    name = key["name"] or "_".join([table, *columns, "fkey"])
    referenced = f"{key['referred_schema'] or schema}.{key['referred_table']}"
    return ForeignKey(name, referenced, columns=columns, referenced_columns=key["referred_columns"])
