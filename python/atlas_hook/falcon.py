"""Apache Falcon."""

from __future__ import annotations

from atlas_hook._builder import Builder, as_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from atlas_hook._builder import Attributes

__all__ = ["Feed", "Process"]


class Feed(Builder):
    """A feed, with a frequency such as `days(1)`, and the tables or paths that hold its data."""

    def __init__(
        self,
        name: str,
        frequency: str,
        *,
        storage: Iterable[Builder] = (),
        cluster: str | None = None,
        colo: str | None = None,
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
            builder="falcon_feed",
            name=name,
            frequency=frequency,
            storage=as_list(storage),
            cluster=cluster,
            colo=colo,
        )


class Process(Builder):
    """A process, between feeds."""

    def __init__(
        self,
        name: str,
        frequency: str,
        *,
        inputs: Iterable[Builder] = (),
        outputs: Iterable[Builder] = (),
        cluster: str | None = None,
        colo: str | None = None,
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
            builder="falcon_process",
            name=name,
            frequency=frequency,
            inputs=as_list(inputs),
            outputs=as_list(outputs),
            cluster=cluster,
            colo=colo,
        )
