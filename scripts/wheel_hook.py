"""The Hatch build hook that adds compiled programs to a wheel. Only build_wheel.py enables it."""

import os
import sysconfig

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PrebuiltProgramsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        # The staging directory has the layout of site-packages.
        build_data["force_include"][os.path.join(os.environ["DCVAR_WHEEL_STAGING"], "dcvar")] = "dcvar"
        build_data["pure_python"] = False
        # The executables do not depend on Python's version or ABI.
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
