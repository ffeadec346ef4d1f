"""A mark that changes with the code of a project, so that a report about other code is noticed."""

import json
import os
import pkgutil
import site
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

_NO_SOURCES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def _files(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        if folder != root and not _NO_SOURCES.isdisjoint([*folders, *files]):
            folders[:], files = [], []
        folders[:] = sorted(it for it in folders if not it.startswith("."))
        yield from (os.path.join(folder, it) for it in sorted(files) if it.endswith((".py", ".so")))


def _importable(folder: str) -> Iterator[str]:
    """Not all that is beneath the folder, which may be the user's home."""
    for module in pkgutil.iter_modules([folder]):
        path = os.path.join(folder, module.name)
        yield from _files(path) if module.ispkg else [f"{path}.py"]


def _editable(distribution: str) -> Iterator[str]:
    with suppress(OSError, ValueError), open(f"{distribution}/direct_url.json", "rb") as file:
        origin = json.load(file)
        if origin.get("dir_info", {}).get("editable"):
            yield from _files(unquote(urlsplit(origin["url"]).path))


def mark(root: str) -> str:
    """Of the modules beneath the root, on Python's path and in editable installs, and of the
    versions of the installed packages."""
    paths, installed = list(_files(root)), set()
    pythons = tuple(f"{it}/" for it in (sys.prefix, sys.base_prefix, site.getuserbase()))
    for folder in map(os.path.abspath, sys.path):
        with suppress(OSError):
            names = sorted(it for it in os.listdir(folder) if it.endswith("-info"))
            installed.update(names)
            paths += [path for it in names for path in _editable(os.path.join(folder, it))]
            if not (f"{folder}/".startswith(pythons) or folder.endswith("-packages")):
                paths += _importable(folder)
    checksums = []
    for path in filter(os.path.isfile, set(paths)):
        with suppress(OSError), open(path, "rb") as file:
            # A library may be huge, and its start has its build id.
            checksums.append(zlib.crc32(os.fsencode(os.path.basename(path)) + file.read(1 << 20)))
    return " ".join([str(sum(checksums)), *sorted(installed)])
