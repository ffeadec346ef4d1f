"""The library's answers, with their keys as attributes in snake case."""

import json
import re
from typing import Any


def camel(name: str) -> str:
    """`except_` is `except`."""
    return re.sub(r"(?<=[a-z])_([a-z]|$)", lambda found: found[1].upper(), name)


def snake(name: str) -> str:
    return "except_" if name == "except" else re.sub("[A-Z]", r"_\g<0>", name).lower()


class Record:
    """A key that does not apply is None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        vars(self).update(dict.fromkeys(type(self).__annotations__))
        vars(self).update({snake(key): value for key, value in fields.items()})
        self._fields = fields

    def to_json(self) -> str:
        return json.dumps(self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._fields == other._fields

    def __repr__(self) -> str:
        fields = ", ".join(f"{snake(key)}={value!r}" for key, value in self._fields.items())
        return f"{type(self).__name__}({fields})"


class Count(Record):
    """The counts of one setting of a rule, at the moment they were read."""

    name: str
    id: int
    matched: int
    injected: int
    active: bool
    must_fire: bool


class Event(Record):
    """One injection, as in the events file."""

    time: str
    pid: int
    thread: str
    rule: str
    rule_id: int | None
    n: int
    in_burst: int | None
    call: str
    fault: str
    code: int | None
    seed: int
    kernel: str | None
    bytes: int | None
    device: int | None
    path: str | None
    pool: str | None
    """The name that was given to `should_fail`."""
    stack: list[dict[str, Any]] | None
    flipped: list[int] | None
    element: int | None
    label: str | None
    spec: dict[str, Any] | None


class Status(Record):
    """What the injector runs on, and whether it is armed or why not."""

    version: str
    library: str
    cupti: dict[str, Any] | None
    """Its `path` and `version`, once it has been needed."""
    driver_version: int | None
    armed: bool
    reason: str | None
    seed: int
    role: str
    memory_limit: dict[str, int] | None
    """The `limit`, the bytes `used`, and how many allocations were `refused`."""
