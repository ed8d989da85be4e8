"""Apache Kafka."""

from __future__ import annotations

from atlas_hook._builder import Builder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from atlas_hook._builder import Attributes

__all__ = ["Topic"]


class Topic(Builder):
    """A topic."""

    def __init__(
        self,
        name: str,
        *,
        attributes: Attributes = None,
        classifications: Iterable[str] = (),
        description: str | None = None,
        owner: str | None = None,
    ) -> None:
        super().__init__(
            attributes, classifications, description=description, owner=owner, builder="kafka_topic", name=name
        )
