"""Run a user's script in a new interpreter."""

import os
import subprocess
import sys


def run_python(script, directory):
    environment = os.environ | {"MPLBACKEND": "svg"}
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout
