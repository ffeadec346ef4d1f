#!/usr/bin/env python3
"""Write docs/report.png, a picture of the top of a sweep's HTML report.

Usage: tools/picture.py [REPORT]

With no REPORT it sweeps three programs with planted bugs on the stand-in driver, which needs
`make native corpus`. Chromium must be on the path.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PICTURE = ROOT / "docs/report.png"
STANDIN = ROOT / "build/standin"
PROGRAMS = ["ignored_launch", "leak_beside_cache", "wrong_catch"]
# About as wide as a README is shown, so that the text keeps its size.
WIDTH, HEIGHT = 880, 931
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--hide-scrollbars",
    f"--window-size={WIDTH},{HEIGHT}",
]


def sweep_planted_bugs(folder: Path) -> Path:
    for program in PROGRAMS:
        shutil.copy(STANDIN / "corpus" / program, folder)
    job = " && ".join(f"./{program}" for program in PROGRAMS)
    report = folder / "sweep.html"
    ended = subprocess.run(
        [ROOT / "target/release/cufaultinj", "sweep", "--html", report, "--", "sh", "-c", job],
        cwd=folder,
        env={**os.environ, "LD_LIBRARY_PATH": str(STANDIN / "lib")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if "FAILED" not in ended.stdout:
        raise SystemExit(f"the sweep did not find the planted bugs:\n{ended.stdout}{ended.stderr}")
    return report


def photograph(report: Path, folder: Path) -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        raise SystemExit("chromium is not on the path")
    page, shot = folder / "page.html", folder / "page.png"
    # The stacks name files by their full paths, which would show where this checkout lies.
    page.write_bytes(report.read_bytes().replace(os.fsencode(f"{ROOT}/"), b""))
    # Chromium does not start as root with its sandbox.
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    files = [f"--user-data-dir={folder / 'profile'}", f"--screenshot={shot}", page.as_uri()]
    ended = subprocess.run(
        [chromium, *CHROMIUM_FLAGS, *as_root, *files], capture_output=True, text=True, timeout=120
    )
    if not shot.exists():
        raise SystemExit(f"chromium made no picture:\n{ended.stderr}")
    shutil.copyfile(shot, PICTURE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", nargs="?", type=Path, help="a sweep's HTML report")
    report: Path | None = parser.parse_args().report
    if report and not report.is_file():
        parser.error(f"there is no file {report}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        photograph(report or sweep_planted_bugs(folder), folder)
    print(f"{PICTURE.relative_to(ROOT)}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
