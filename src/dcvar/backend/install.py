"""Install CmdStan and its compiler from a conda channel: `install.py PREFIX MARKER CHANNEL SPEC`.

A script, because py-rattler starts threads that can abort the interpreter as it exits.
"""

import asyncio
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from rattler import Gateway, VirtualPackage, install, solve


async def install_packages(prefix: Path, channel: str, spec: str) -> None:
    downloads = prefix / "downloads"
    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve([channel], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)
    shutil.rmtree(downloads)


def escape_spaces(prefix: Path) -> None:
    """GCC splits its specs file at spaces, and conda writes the prefix into it unquoted."""
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_bytes(specs.read_bytes().replace(bytes(prefix), bytes(prefix).replace(b" ", b"\\ ")))


def install_once(prefix: Path, marker: Path, channel: str, spec: str) -> None:
    # The lock is held here and not by the caller, since this process can outlive a caller that is killed.
    with FileLock(f"{prefix}.lock"):
        if marker.exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(install_packages(prefix, channel, spec))
            escape_spaces(prefix)
            marker.touch()
        except Exception:
            shutil.rmtree(prefix, ignore_errors=True)
            raise


if __name__ == "__main__":
    try:
        install_once(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
    except Exception as error:
        sys.exit(str(error))
