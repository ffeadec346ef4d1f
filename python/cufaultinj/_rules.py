"""Sets rules and reads their counts. Every function may be called from any thread."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from . import _owners
from ._native import request, to_json
from ._records import Count, Event, Status, camel, snake

Calls = str | Sequence[str]


def _is_key(word: str) -> bool:
    try:
        request("checkRule", rule=to_json({"call": "@alloc", word: None}))
    except ValueError as refusal:
        return "unknown key" not in str(refusal)
    return True


def in_snake_case(message: str, typed: Sequence[str] = ()) -> str:
    """Spells the keys in one of the library's messages as they are written here."""
    spellings = {camel(key): key for key in typed}

    def spell(found: re.Match[str]) -> str:
        return spellings.get(found[0]) or (snake(found[0]) if _is_key(found[0]) else found[0])

    return re.sub(r'\b[a-z]+[A-Z]\w*|(?<=")except(?=")', spell, message)


@contextmanager
def spelling(typed: Sequence[str]) -> Iterator[None]:
    """For requests whose refusals may name these keys."""
    try:
        yield
    except ValueError as refusal:
        message = re.sub(r"^rule:\d+:\d+: ", "", str(refusal))
        raise ValueError(in_snake_case(message, typed)) from None


def spec(calls: Calls | None, keys: Mapping[str, object]) -> dict[str, Any]:
    """A checked rule in the config's syntax. A key that is None is left out."""
    given = {"call": calls} if calls is not None else {}
    rule = {**given, **{camel(key): value for key, value in keys.items() if value is not None}}
    if given and "call" in keys:
        raise ValueError('the calls are given twice: leave "call" out')
    with spelling(list(keys)):
        request("checkRule", rule=to_json(rule))
    return rule


class Rule:
    """One setting of a rule. Its counts stay readable until `reset`. A `with` block removes it."""

    def __init__(self, count: Count) -> None:
        self.name = count.name
        self._id = count.id

    def count(self) -> Count:
        """Its counts, read together."""
        return Count(request("count", name=self.name, id=self._id))

    @property
    def injected(self) -> int:
        return self.count().injected

    @property
    def matched(self) -> int:
        """How many calls have passed its filters, whether or not it fired."""
        return self.count().matched

    def remove(self) -> None:
        """Does nothing if it has been removed or replaced already."""
        request("removeRule", name=self.name, id=self._id)

    def __enter__(self) -> "Rule":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __repr__(self) -> str:
        return f"Rule({self.name!r})"


class MemoryLimit:
    """A limit in force. A `with` block removes it. Limits nest, so remove the latest first."""

    def __init__(self, previous: int | None) -> None:
        self._previous = [previous]

    def remove(self) -> None:
        """Puts back the limit that was in force before, or none. A second call does nothing."""
        # A limit that a reset has dropped must not bring the one before it back.
        if self._previous and status().memory_limit:
            request("setMemoryLimit", size=self._previous[0])
        self._previous.clear()

    def __enter__(self) -> "MemoryLimit":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


@contextmanager
def _setting() -> Iterator[list[int]]:
    """For requests that set something. Under pytest a refusal fails the test even if it is caught.

    Gives the list that takes the ids of new rules.
    """
    owner = _owners.current()
    try:
        yield owner.rules if owner else []
    except (ValueError, RuntimeError) as refusal:
        _fail(owner, f"{type(refusal).__name__}: {refusal}")
        raise


def _fail(owner: _owners.Owner | None, message: str) -> None:
    if owner and owner.scope is not None:
        request("failScope", id=owner.scope, message=message)


def set_rule(calls: Calls | None = None, **keys: object) -> Rule:
    """Puts a rule in force, in the place of any with its name. The keys are in snake case."""
    with _setting() as owned:
        count = Count(request("setRule", rule=to_json(spec(calls, keys))))
        owned.append(count.id)
    return Rule(count)


@contextmanager
def scope(label: str | None = None) -> Iterator[None]:
    """The life of a test, whose events carry the label; or without one, of a part of a test.

    Its end removes the rules that were set meanwhile, and puts the memory limit back. It raises
    AssertionError if such a rule never fired, from any error that the block has raised.
    """
    owner = _owners.current()
    opened = request("openPart") if label is None else request("openTest", label=label)

    def close() -> str | None:
        if failure := close_scope(opened):
            _fail(owner, failure)
        return failure

    try:
        yield
    except BaseException as error:
        from ._thrown import is_abort

        with suppress(RuntimeError):
            failure = close()
            is_error = isinstance(error, Exception) and not isinstance(error, AssertionError)
            # Whoever expects the fault's error would take this one for it.
            if failure and is_error and not is_abort(error):
                raise AssertionError(failure) from error
            if failure and str(error) not in failure and hasattr(error, "add_note"):
                error.add_note(failure)
        raise
    if failure := close():
        raise AssertionError(failure)


def close_scope(scope: int, keep: Sequence[int] = ()) -> str | None:
    """Removes its rules but those in `keep`, and says why it fails, if it does."""
    failure: str | None = request("closeScope", id=scope, keep={"rules": keep})
    return failure and failure.replace("mayNotFire", "may_not_fire=True")


@contextmanager
def fault(calls: Calls | None = None, **keys: object) -> Iterator[Rule]:
    """Keeps a rule in force for a block or a decorated function, in a `scope` of its own."""
    with scope():
        yield set_rule(calls, **keys)


def remove_rule(name: str) -> None:
    """Its counts stay readable."""
    request("removeRule", name=name)


def clear_rules() -> None:
    """Removes every rule. Their counts stay readable."""
    request("clearRules")


def rules() -> list[dict[str, Any]]:
    """The rules in force, in order, each as the keys that `set_rule` takes."""
    return [{snake(key): value for key, value in rule.items()} for rule in request("rules")]


def load_config(path: str | os.PathLike[str]) -> None:
    """Its rules replace those that came from a file, and no others."""
    with _setting():
        request("loadConfig", path=path)


def injection_count(name: str | None = None) -> int:
    """The faults of the latest rule of this name; or of all rules, removed ones too."""
    return int(request("injected") if name is None else request("count", name=name)["injected"])


def counts() -> dict[str, Count]:
    """The counts of the latest rule of each name, removed ones too."""
    return {count["name"]: Count(count) for count in request("counts")["rules"]}


def events() -> list[Event]:
    """The latest 1,000 injections, oldest first."""
    return [Event(event) for event in request("events")]


def set_seed(seed: int) -> None:
    """Whether a rule's nth match fires depends only on the seed, the rule and n."""
    request("setSeed", seed=seed)


def set_label(label: str | None) -> None:
    """Sets the text that goes into events from now on."""
    request("setLabel", label=label)


def set_memory_limit(size: int | str | None) -> MemoryLimit:
    """Makes the device seem to have this much memory, such as "2GiB". None lifts the limit."""
    with _setting():
        return MemoryLimit(request("setMemoryLimit", size=size))


def reset() -> None:
    """Drops every rule, count, event and limit, and any label but the running test's."""
    request("reset")


def status() -> Status:
    return Status(request("status"))
