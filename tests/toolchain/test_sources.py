"""The bundled sources, including those that the other tests never compile."""

import subprocess
import sys
import tarfile
import zipfile

import pytest

from dcvar.backend.compile import build_program
from dcvar.backend.programs import PROGRAMS_DIRECTORY, list_program_names


@pytest.mark.slow
@pytest.mark.parametrize("name", list_program_names())
def test_the_program_builds(name):
    assert "stan_version_major" in subprocess.check_output([build_program(name), "info"], text=True)


def test_the_sdist_and_its_wheel_carry_every_stan_file(tmp_path):
    command = [
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--outdir",
        tmp_path,
        PROGRAMS_DIRECTORY.parent,
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (wheel,), (sdist,) = tmp_path.glob("*.whl"), tmp_path.glob("*.tar.gz")
    sources = {path.relative_to(PROGRAMS_DIRECTORY).as_posix() for path in PROGRAMS_DIRECTORY.rglob("*.stan")}
    with zipfile.ZipFile(wheel) as packed, tarfile.open(sdist) as archive:
        assert sources <= {name.removeprefix("dcvar/backend/sources/") for name in packed.namelist()}
        assert sources <= {name.partition("/stan/")[2] for name in archive.getnames()}
        assert "dcvar/backend/compile.py" in packed.namelist()
