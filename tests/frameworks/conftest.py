"""A test marked `child` runs in a fresh pytest process, since faults outlive a test."""

import os

import pytest
from children import INJECTED, run_python
from gpus import FRAMEWORKS

import cufaultinj

IN_CHILD = "CUFAULTINJ_TEST_CHILD" in os.environ


def pytest_collection_modifyitems(items):
    # The slowest go first, so that they overlap with the rest.
    items.sort(key=lambda item: "profiler" not in item.name)


def pytest_runtest_logreport(report):
    # At once, since a run that meets its time limit prints no closing report.
    if report.failed and not IN_CHILD:
        print(f"\n{report.nodeid}\n{report.longreprtext}\n{report.capstdout}", flush=True)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    marker = pyfuncitem.get_closest_marker("child")
    if IN_CHILD or marker is None:
        return None
    env = {
        "CUFAULTINJ_TEST_CHILD": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        **(INJECTED if marker.kwargs.get("injected") else {}),
        **marker.kwargs.get("env", {}),
    }
    child = run_python("-m", "pytest", "-qs", "--tb=short", "-l", pyfuncitem.nodeid, env=env)
    if child.returncode != 0 or "1 passed" not in child.stdout:
        pytest.fail(f"the child ended with {child.returncode}", pytrace=False)
    return True


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return request.param


@pytest.fixture
def gpu(framework):
    """The framework, started and warmed up. Only the child touches it."""
    return FRAMEWORKS[framework]() if IN_CHILD else None


@pytest.fixture(autouse=True)
def injector():
    """What the injector saw is printed, to explain a failure."""
    yield
    if IN_CHILD:
        print(cufaultinj.status(), cufaultinj.counts(), *cufaultinj.events()[-3:], sep="\n")
