import pytest

pytest.register_assert_rewrite("checks", "counters", "sweeps")


def pytest_runtest_logreport(report):
    """Prints each failure at once, since a later test may crash or hang."""
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)


def pytest_collectreport(report):
    pytest_runtest_logreport(report)
