"""The pytest plugin."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from atlas_hook.testing import Recorder, Server

# The settings that choose a spool, a destination or a login. The namespace, and a program's own variables, stay.
_VARIABLE_PREFIXES = tuple(
    f"ATLAS_{group}_" for group in ("HOOK", "NOTIFICATION", "KAFKA", "RDKAFKA", "JAAS", "REST", "JWT", "AUTHENTICATION")
)


@pytest.fixture
def atlas_server(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    """An empty reference server, for one test. Whatever is given no settings uses it, in child processes too."""
    with Server() as server:
        _replace_settings(server.config, tmp_path_factory.mktemp("atlas"), monkeypatch)
        yield server


@pytest.fixture
def atlas_recorder(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[Recorder]:
    """Records what each new `Hook` is given. A child process writes to a spool that nothing delivers."""
    folder = tmp_path_factory.mktemp("atlas")
    _replace_settings({"atlas.hook.spool.dir": str(folder / "spool")}, folder, monkeypatch)
    with Recorder() as recorder:
        yield recorder


def _replace_settings(settings: Mapping[str, str], folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Hides the user's own settings, which may name a real cluster."""
    for name in list(os.environ):
        if name.startswith(_VARIABLE_PREFIXES):
            monkeypatch.delenv(name)
    file = folder / "atlas-application.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()), encoding="utf-8")
    monkeypatch.setenv("ATLAS_HOOK_CONFIG", str(file))
