"""Makes CUDA calls fail on purpose, to test what a program does next.

    with cufaultinj.fault("@poolAlloc", min_bytes="1MiB", times=1) as rule:
        step()

    report = cufaultinj.sweep(step)

Bad input is a ValueError. A RuntimeError means that it cannot work in this process, and says why.

PYTEST_DONT_REWRITE: it may be imported before pytest starts.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from ._pool import should_fail
    from ._records import Count, Event, Status
    from ._report import SweepFailed, SweepReport, SweepRun
    from ._rules import (
        MemoryLimit,
        Rule,
        clear_rules,
        counts,
        events,
        fault,
        injection_count,
        load_config,
        remove_rule,
        reset,
        rules,
        scope,
        set_label,
        set_memory_limit,
        set_rule,
        set_seed,
        status,
    )
    from ._sweep import sweep
else:
    # Each name is loaded on first use: pytest imports the package in every session.
    def __getattr__(name):
        from importlib import import_module

        if name in __all__:
            for home in ("._records", "._rules", "._report", "._sweep", "._pool"):
                if found := vars(import_module(home, __name__)).get(name):
                    return globals().setdefault(name, found)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "Count",
    "Event",
    "MemoryLimit",
    "Rule",
    "Status",
    "SweepFailed",
    "SweepReport",
    "SweepRun",
    "clear_rules",
    "counts",
    "events",
    "fault",
    "injection_count",
    "load_config",
    "remove_rule",
    "reset",
    "rules",
    "scope",
    "set_label",
    "set_memory_limit",
    "set_rule",
    "set_seed",
    "should_fail",
    "status",
    "sweep",
]
