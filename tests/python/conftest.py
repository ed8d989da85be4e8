import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROGRAM = Path(sys.executable).with_name("atlas-hook")

# A background job starts with SIGINT ignored, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Spool:
    def __init__(self, folder):
        self.config = {"atlas.hook.spool.dir": folder, "atlas.hook.ship": False}
        self.environment = {**os.environ, "ATLAS_HOOK_SPOOL_DIR": str(folder)}

    def messages(self):
        lines = subprocess.check_output([PROGRAM, "spool", "cat"], env=self.environment).splitlines()
        return [json.loads(line)["message"] for line in lines]

    def names(self):
        return [it["entities"]["entities"][0]["attributes"]["name"] for it in self.messages()]

    def start(self, script):
        """A Python process in which `hook` is open."""
        script = "import os, sys\nfrom atlas_hook import *\nhook = Hook()\n" + textwrap.dedent(script)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", script], env=self.environment, text=True, **pipes)

    def run(self, script):
        with self.start(script) as process:
            try:
                _, errors = process.communicate(timeout=120)
            finally:
                process.kill()
        assert "Traceback" not in errors and "panic" not in errors, errors
        return process.returncode


@pytest.fixture
def spool(tmp_path):
    """Its processes send to a broker that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        spool, address = Spool(tmp_path / "spool"), f"127.0.0.1:{silent.getsockname()[1]}"
        spool.environment.update(ATLAS_KAFKA_BOOTSTRAP_SERVERS=address, ATLAS_REST_ADDRESS=f"http://{address}")
        yield spool
