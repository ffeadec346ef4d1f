"""Takes a body's value apart for the library to compare: into lines of text, and arrays."""

import array
import dataclasses
import enum
import itertools
import json
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any, BinaryIO

from . import _arrays

Leaves = list[tuple[str, Any]]

_MAX_LEAVES = 1_000_000
# A longer list of numbers is an array, whose elements have a common scale.
_FEW = 16
# Most parts of a large value are of these very types, and are spared every other test.
_SCALARS = frozenset({str, int, float, bool, type(None)})
_WORD = re.compile(r"[\w.]+")


class _Opaque:
    """Stands for a part that cannot be compared."""

    def __init__(self, why: str) -> None:
        self.why = why


def gather(value: object) -> Leaves:
    """The parts of a value, each with its path. It finishes the body's lazy work, and copies
    nothing from the GPU."""
    leaves = list(itertools.islice(_walk("value", value, ()), _MAX_LEAVES + 1))
    if len(leaves) > _MAX_LEAVES:
        return [("value", _Opaque(f"has more than {_MAX_LEAVES} parts"))]
    for _, leaf in leaves:
        # JAX's threads may not yet have called CUDA.
        if type(leaf) not in _SCALARS and hasattr(type(leaf), "block_until_ready"):
            leaf.block_until_ready()
    return leaves


def _walk(path: str, value: Any, around: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    if id(value) in around or len(around) > 100:
        yield path, _Opaque("holds itself, or is nested too deeply")
    elif (parts := _parts(value)) is None:
        yield path, value
    else:
        name = None
        for name, part in parts:
            if type(part) in _SCALARS:
                yield f"{path}.{name}", part
            else:
                yield from _walk(f"{path}.{name}", part, (*around, id(value)))
        if name is None:
            yield path, "(empty)"


def _parts(value: Any) -> Iterable[tuple[object, object]] | None:
    """None for a leaf."""
    kind = type(value)
    if kind is list or kind is tuple:
        return None if _is_float_list(value) else enumerate(value)
    if isinstance(value, str | bytes | bytearray | int | float | enum.Enum | type | array.array):
        return None
    if _arrays.is_array(value):
        return None
    if isinstance(value, complex):
        return [("real", value.real), ("imag", value.imag)]
    if isinstance(value, Mapping):
        if not all(map(_is_plain, value)):
            return enumerate(value.items())
        return sorted(((_name(key), part) for key, part in value.items()), key=lambda it: it[0])
    if isinstance(value, Set):
        return enumerate(sorted(value, key=repr)) if all(map(_is_plain, value)) else None
    if dataclasses.is_dataclass(value):
        return [(it.name, getattr(value, it.name, None)) for it in dataclasses.fields(value)]
    if hasattr(kind, "state_dict"):
        return _parts(value.state_dict())
    if isinstance(value, list | tuple) and _is_float_list(value):
        return None
    if isinstance(value, Sequence | Iterator | ValuesView):
        return zip(getattr(kind, "_fields", None) or itertools.count(), value, strict=False)
    if _has_equality(value) and getattr(value, "__dict__", None):
        return _parts(vars(value))
    return None


def _is_float_list(value: Sequence[object]) -> bool:
    return len(value) > _FEW and set(map(type, value)) == {float}


def _has_equality(value: object) -> bool:
    return any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])


def _is_plain(key: object) -> bool:
    """Whether its `repr` is the same in each run, and reads nothing from the GPU."""
    if type(key) in _SCALARS:
        return True
    if isinstance(key, tuple | frozenset):
        return all(map(_is_plain, key))
    is_array = _arrays.is_array(key) and not isinstance(key, numbers.Number)
    return not is_array and _shows_all(key)


def _name(key: object) -> str:
    return key if isinstance(key, str) and _WORD.fullmatch(key) else repr(key)


def write(leaves: Leaves, arrays: str) -> dict[str, object]:
    """Puts the arrays into that file, and gives what the library is to be told."""
    lines = []
    with open(arrays, "wb") as file:
        try:
            for path, leaf in leaves:
                if type(leaf) in _SCALARS:
                    lines.append(f"{path} = {leaf!r}")
                else:
                    lines.extend(_write(path, leaf, file))
        except _arrays.Unreadable as why:
            return {"value": "", "note": f"The runs cannot be compared: {why}."}
    return {"value": "\n".join(lines), "arrays": arrays}


def _write(path: str, leaf: Any, file: BinaryIO) -> Iterator[str]:
    if isinstance(leaf, _Opaque):
        raise _arrays.Unreadable(f"{path} {leaf.why}")
    if isinstance(leaf, list | tuple):
        leaf = array.array("d", leaf)
    if isinstance(leaf, bytes | bytearray | array.array) or _arrays.is_array(leaf):
        for name, piece in _arrays.read(path, leaf):
            if isinstance(piece, _arrays.Array):
                file.write(json.dumps({"name": name, **piece.header}).encode() + b"\n")
                file.write(piece.data)
            else:
                for inner, part in _walk(name, piece, ()):
                    yield from _write(inner, part, file)
    elif _shows_all(leaf):
        yield f"{path} = {leaf!r}"
    else:
        raise _arrays.Unreadable(f"{path} is a {type(leaf).__qualname__}, which shows no content")


def _shows_all(leaf: object) -> bool:
    """As a date, a Decimal or a dtype does."""
    if isinstance(leaf, str | bytes | int | float | enum.Enum | type):
        return True
    if isinstance(leaf, Set):
        return False
    is_plain = _has_equality(leaf) or not hasattr(leaf, "__dict__")
    return is_plain and not re.search(r"^<|0x[0-9a-f]{6}|\.\.\.", repr(leaf))
