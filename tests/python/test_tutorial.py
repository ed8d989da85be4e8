"""The tutorial's commands, as they stand, with the program and the package beside this Python, or in TUTORIAL_BIN."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from conftest import PROGRAM

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
PROGRAMS = os.environ.get("TUTORIAL_BIN", PROGRAM.parent)


def test_each_command_of_the_tutorial_prints_what_it_says(tmp_path):
    text = TUTORIAL.read_text()
    with socket.create_server(("127.0.0.1", 0)) as page, socket.create_server(("127.0.0.1", 0)) as broker:
        text = text.replace("21000", str(page.getsockname()[1])).replace("19092", str(broker.getsockname()[1]))
    script, printed = ("".join(re.findall(rf"```{kind}\n(.*?)```", text, re.S)) for kind in ("sh", "text"))
    environment = {"PATH": f"{PROGRAMS}:/usr/bin:/bin", "HOME": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, start_new_session=True, **pipes
    ) as shell:
        try:
            output = shell.communicate(timeout=300)[0]
        finally:
            # A failed command leaves the server running.
            if shell.returncode != 0:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, output
    assert "is not a setting" not in output
    rest = output
    for part in filter(None, re.split(r"\n| *\.\.\. *", printed)):
        assert part in rest, f"{part!r} is not in its place in:\n{output}"
        rest = rest.partition(part)[2]
