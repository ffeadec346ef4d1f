"""Fills the wheel with the native files: the library, the command, the header and the schema."""

import os
import platform
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig

LIBRARY = "libcufaultinj.so"


class NativeFiles(BuildHookInterface[WheelBuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # `make dist` brings a cross-built tree; pip builds the source for this machine.
        if "CUFAULTINJ_WHEEL_TREE" in os.environ:
            tree = Path(os.environ["CUFAULTINJ_WHEEL_TREE"])
            target = os.environ["CUFAULTINJ_WHEEL_PLATFORM"]
        else:
            subprocess.run(["make", "build/tree"], cwd=self.root, check=True)
            tree = Path(self.root, "build/tree")
            target = f"linux_{platform.machine()}"

        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{target}"
        build_data["shared_scripts"] = {str(tree / "bin/cufaultinj"): "cufaultinj"}
        # File by file, since Hatch leaves out the contents of a whole folder here.
        files = [*tree.glob("include/*"), *tree.glob("share/*/*")]
        build_data["shared_data"] = {str(file): str(file.relative_to(tree)) for file in files}
        # Not under lib: `pip install --target` drops that, and others put it out of sight.
        build_data["force_include"][str(tree / "lib" / LIBRARY)] = f"cufaultinj/{LIBRARY}"
