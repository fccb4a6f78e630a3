"""Builds libcolltopo into the wheel, with the project's own configure and make."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NEEDS = (
    "Building colltopo needs a C compiler, make, Autotools and Jansson. On Debian or Ubuntu:\n"
    "  apt-get install build-essential autoconf automake libtool pkg-config libjansson-dev"
)
BUILD_PRODUCTS = ("*.o", "*.lo", "*.la", ".libs", ".deps", ".dirstamp", "__pycache__")


def _copy_sources(root: Path, copy: Path) -> None:
    """The checkout may be read-only or configured in place, and is left as it is."""
    parts = re.findall(r"^include (\w+)/", (root / "Makefile.am").read_text(), re.MULTILINE)
    for folder in {"m4", *parts}:
        shutil.copytree(
            root / folder, copy / folder, ignore=shutil.ignore_patterns(*BUILD_PRODUCTS)
        )
    for name in ("configure.ac", "Makefile.am"):
        shutil.copy(root / name, copy)


def _build_library(folder: Path) -> Path:
    jobs = len(os.sched_getaffinity(0))
    for command in (
        ["autoreconf", "--install"],
        ["./configure", "--enable-runtime-only", "--disable-dependency-tracking"],
        ["make", f"-j{jobs}", "libcolltopo.la"],
    ):
        try:
            subprocess.run(command, cwd=folder, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"{error}\n{NEEDS}") from None
    return (folder / ".libs" / "libcolltopo.so").resolve()


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="colltopo-")
        _copy_sources(Path(self.root), Path(self._folder.name))
        library = _build_library(Path(self._folder.name))
        if version == "editable":
            shutil.copy(library, Path(__file__).parent / "colltopo" / "libcolltopo.so")
        else:
            build_data["force_include"][str(library)] = "colltopo/libcolltopo.so"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
