"""The `config` argument."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Union

    Config = Union[str, os.PathLike[str], Mapping[str, object], None]


def file_and_keys(
    config: Config, settings: Mapping[str, object] | None = None
) -> tuple[str | None, list[tuple[str, str]]]:
    if isinstance(config, (str, os.PathLike)):
        file = os.path.abspath(config)
        _, keys = file_and_keys(settings)
        return file, keys
    if config is not None and not hasattr(config, "items"):
        raise TypeError(f"config is a path or a mapping of settings, not {type(config).__name__}")
    merged = {**(config or {}), **(settings or {})}
    keys = [(key, _text(value)) for key, value in merged.items() if value is not None]
    return None, keys


def _text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
