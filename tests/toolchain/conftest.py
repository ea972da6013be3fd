"""A fake CmdStan that compiles at once, a conda channel that serves it, and one small real program."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from dcvar.backend.compile import build_program

MAKEFILE = """CMDSTAN_VERSION := {version}
CXX = bin/compiler
COMPILE.cpp = $(CXX) $(CXXFLAGS) -c
LINK.cpp = $(CXX)
"""
STANC = """#!/bin/sh
for word; do case "$word" in --o=*) echo "$@" > "${word#--o=}";; esac; done
echo "stanc $*" >> "$TOOL_LOG"
eval "$AFTER_STANC"
"""
COMPILER = """#!/bin/sh
for output; do :; done
printf partial > "$output"
echo "compiler $*" >> "$TOOL_LOG"
eval "$WHILE_COMPILING"
printf complete > "$output"
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, in a home that has no CmdStan."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("DCVAR_CACHE", str(tmp_path / "my cache"))
    return tmp_path / "my cache"


@pytest.fixture
def find_tool_calls(tmp_path, monkeypatch):
    """The logged calls of the fake tools that hold a given text."""
    log = tmp_path / "tools.log"
    log.touch()
    monkeypatch.setenv("TOOL_LOG", str(log))
    return lambda text: [line for line in log.read_text().splitlines() if text in line]


@pytest.fixture
def make_cmdstan(cache, find_tool_calls):
    def create_fake_cmdstan(home, version="2.39.0"):
        (home / "bin").mkdir(parents=True)
        (home / "makefile").write_text(MAKEFILE.format(version=version))
        for name, script in {"stanc": STANC, "compiler": COMPILER}.items():
            (home / "bin" / name).write_text(script)
            (home / "bin" / name).chmod(0o755)
        return home

    return create_fake_cmdstan


@pytest.fixture
def cmdstan(make_cmdstan, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "my cmdstan"))
    return make_cmdstan(tmp_path / "my cmdstan")


@pytest.fixture
def source(tmp_path):
    """A program that includes a.stan, which includes b.stan."""
    directory = tmp_path / "my models"
    directory.mkdir()
    (directory / "a.stan").write_text('#include "b.stan"\n')
    (directory / "b.stan").write_text("real f() { return 1; } // one\n")
    (directory / "unused.stan").write_text("real g() { return 1; }\n")
    (directory / "my model.stan").write_text("functions {\n#include a.stan\n// #include unused.stan\n}\n")
    return directory / "my model.stan"


class ChannelHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".tar.bz2"):
            self.server.download_count += 1
            self.server.downloads_enabled.wait()
        with suppress(ConnectionError):
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def channel(cache, find_tool_calls, tmp_path, monkeypatch):
    """A local server of the fake as a conda package. Clearing `downloads_enabled` stalls its downloads."""
    files = {
        "bin/cmdstan/makefile": MAKEFILE.format(version="2.39.0"),
        "bin/cmdstan/bin/stanc": STANC,
        "bin/test-g++": COMPILER,
        "bin/make": f'#!/bin/sh\nexec "{shutil.which("make")}" "$@"\n',
    }
    record = {"name": "cmdstan", "version": "2.39.0", "build": "0", "build_number": 0, "subdir": "noarch"}
    files |= {"info/files": "\n".join(files), "info/index.json": json.dumps(record)}
    directory = tmp_path / "channel" / "noarch"
    directory.mkdir(parents=True)
    with tarfile.open(directory / "cmdstan-2.39.0-0.tar.bz2", "w:bz2") as package:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            package.addfile(entry, io.BytesIO(text.encode()))
    (directory / "repodata.json").write_text(json.dumps({"packages": {"cmdstan-2.39.0-0.tar.bz2": record}}))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(ChannelHandler, directory=directory.parent)) as server:
        server.download_count, server.downloads_enabled = 0, threading.Event()
        server.downloads_enabled.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DCVAR_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.downloads_enabled.set()
        server.shutdown()


@pytest.fixture
def start_python():
    """Start Python in a process group of its own, which is killed after the test."""
    processes = []

    def start_process(*arguments):
        command = [sys.executable, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(psutil.Popen(command, text=True, start_new_session=True, **pipes))
        return processes[-1]

    yield start_process
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.communicate()


@pytest.fixture
def wait_until():
    def poll_condition(condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline, "the condition did not hold within 60 seconds"
            time.sleep(0.02)
        return result

    return poll_condition


@pytest.fixture(scope="session")
def probe():
    path = Path(__file__).with_name("probe.stan")
    build_program(path)
    return path


@pytest.fixture
def probe_data():
    return {"D": 2, "centre": (-3.0, 5.0), "pick": 1}


@pytest.fixture
def temp_directory(tmp_path, monkeypatch):
    """An empty temporary directory, for this process and its children."""
    import cmdstanpy  # noqa: F401  (it makes a directory of its own on import)

    directory = tmp_path / "my temporary files"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory
