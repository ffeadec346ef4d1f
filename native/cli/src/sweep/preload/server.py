"""Imports modules once, and forks for each run of a sweep.

The interpreter finds this as `sitecustomize`, so it runs before the program does. Each fork returns
from here, and the interpreter then starts the program as it always does: a run has the same
arguments, `__main__`, stacks and ending as in a fresh process.
"""

from __future__ import annotations

import gc
import os
import random
import site
import socket
import sys
from typing import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from cufaultinj import _forks
else:
    import _cufaultinj_forks as _forks

SETTINGS = "CUFAULTINJ_PRELOAD"
JOB = "CUFAULTINJ_JOB"
FOLDER = os.path.dirname(__file__)
STREAMS = ("stdin", "stdout", "stderr")


class Refusal(Exception):
    """Why runs that are forked would not be like fresh ones."""


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def step_aside() -> None:
    """Leaves the search path as the user has set it, and runs what this module has hidden."""
    rest = [it for it in os.environ.pop("PYTHONPATH").split(":") if it != FOLDER]
    if rest:
        os.environ["PYTHONPATH"] = ":".join(rest)
    sys.path.remove(FOLDER)
    ours = sys.modules.pop(__name__)
    site.execsitecustomize()
    sys.modules.setdefault(__name__, ours)
    if site.ENABLE_USER_SITE:
        site.execusercustomize()
    if sys.warnoptions:
        __import__("warnings")


def first_on_path() -> list[str]:
    """What the interpreter is going to put before `sys.path`."""
    program = sys.argv[0]
    if os.path.isdir(program):
        return [os.path.abspath(program)]
    if getattr(sys.flags, "safe_path", False):
        return []
    special = {"-m": os.getcwd(), "-c": "", "-": "", "": ""}
    return [special.get(program, os.path.dirname(os.path.realpath(program)))]


class Imports:
    """Makes the imports, and knows what a run must have of its own afterwards."""

    def __init__(self, cuda_mark: str) -> None:
        self.cuda_mark = cuda_mark
        self.paths = [f"{FOLDER}/{name}" for name in STREAMS]
        # A byte, so that reading shows.
        with open(self.paths[0], "wb") as file:
            file.write(b"\n")
        for number, path in enumerate(self.paths):
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT if number else os.O_RDONLY
            _forks.move(os.open(path, flags), [number])
        self.resources = _forks.Resources()
        self.unseeded = random.getstate()
        # The descriptors of each standard stream.
        self.streams: list[list[int]] = []

    def add(self, module: str) -> None:
        try:
            __import__(module)
        except BaseException as error:
            why = f"{type(error).__name__}: {error}"
            raise Refusal(f"{module} cannot be imported: {why}") from error
        harm = self.harm()
        if harm:
            raise Refusal(f"importing {module} {harm}. Preload only the modules that it imports")

    def harm(self) -> str | None:
        if os.path.exists(self.cuda_mark):
            return "starts CUDA or sets a rule, which each run must do for itself"
        files = {it: os.fstat(it) for it in _forks.descriptors()}
        self.streams = [
            [it for it, file in files.items() if os.path.samestat(file, stream)]
            for stream in map(os.stat, self.paths)
        ]
        if any(os.lseek(it, 0, os.SEEK_CUR) for it in self.streams[0]):
            return "reads standard input, which each run must do for itself"
        return self.resources.harm(1.0)

    def seeder(self) -> Callable[[], None]:
        """Gives each run new random numbers, except where an import has chosen the seed."""
        state, drawn = random.getstate(), random.Random()
        drawn.setstate(self.unseeded)
        # Unless it was seeded, its words are those after some rounds of drawing.
        for _ in range(1000):
            is_seeded = drawn.getstate()[1][:-1] != state[1][:-1]
            if not is_seeded:
                break
            drawn.randbytes(624 * 4)

        def seed() -> None:
            if is_seeded:
                random.setstate(state)
            else:
                random.seed()
            numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
            # `numpy.random.seed` drops the sequence that came from the system.
            if numpy and numpy.mtrand._rand._bit_generator._seed_seq is not None:
                numpy.seed()
            # The system's seeds have 64 bits, and people's have no more than 32.
            if torch and torch.initial_seed() >> 32:
                torch.default_generator.seed()

        return seed

    def enter_run(self, folder: str, stdin: int) -> None:
        # The options of sanitizers name the folder too.
        own = os.environ[JOB]
        for name in (JOB, "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"):
            if name in os.environ:
                os.environ[name] = os.environ[name].replace(own, folder)
        _forks.move(stdin, self.streams[0])
        for number in (1, 2):
            # This waits until the supervisor is ready.
            pipe = os.open(f"{folder}/{STREAMS[number]}", os.O_WRONLY)
            with open(pipe, "wb", closefd=False) as stream:
                stream.write(read(self.paths[number]))
            _forks.move(pipe, self.streams[number])


def fork_under_supervisor(folder: str, command: list[str], files: list[int]) -> None:
    """Forks the run, in which this returns, and becomes its supervisor, which so is its parent."""
    _, stdout, stderr, stop = files
    os.setsid()
    for name in STREAMS[1:]:
        os.mkfifo(f"{folder}/{name}")
    run = os.fork()
    os.setpgid(run, run)
    if run:
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        os.set_inheritable(stop, True)
        program, helper, *options = command
        os.execv(program, ["cufaultinj", helper, f"--forked={run}", f"--stop={stop}", *options])
    for file in files[1:]:
        os.close(file)


def serve(sweep: socket.socket, cuda_mark: str, modules: list[str]) -> None:
    """Returns only in a run."""
    if sys.version_info[:2] < (3, 10):
        raise Refusal(f"it needs Python 3.10 or later, and this is {sys.version.split()[0]}")
    if os.getpgrp() != os.getpid():
        raise Refusal("the command starts Python as its child. Name the interpreter itself")
    imports = Imports(cuda_mark)
    step_aside()
    first = first_on_path()
    sys.path[:0] = first
    for module in modules:
        imports.add(module)
    sys.path[:] = [it for it in sys.path if not any(it is ours for ours in first)]
    seed = imports.seeder()
    # Or each run would copy and search all these objects as it ends: a second, with PyTorch.
    gc.collect()
    gc.freeze()
    sweep.send(b"ready")
    request, files = _forks.Server(sweep, imports.resources).serve(one_at_a_time=False)
    sweep.close()
    folder, *command = os.fsdecode(request).split("\0")
    fork_under_supervisor(folder, command, files)
    imports.enter_run(folder, files[0])
    seed()


def main() -> None:
    descriptor, cuda_mark, *modules = os.environ.pop(SETTINGS).split(",")
    sweep = socket.socket(fileno=int(descriptor))
    sweep.set_inheritable(False)
    try:
        serve(sweep, f"{FOLDER}/{cuda_mark}", modules)
    except Refusal as refusal:
        sweep.send(f"{refusal!s:.2000}".encode(errors="replace"))
        os._exit(1)
    except BaseException:
        # The interpreter would go on, and run the program.
        sys.excepthook(*sys.exc_info())
        os._exit(1)


main()
