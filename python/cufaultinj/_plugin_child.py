"""The child of a pytest session: it collects the same tests, and runs those that it is told to."""

import copy
import gc
import inspect
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from . import _running
from ._child import Family, leave_after, serve
from ._children import Children
from ._coverage import Recorder
from ._isolated import Served
from ._loop import Loop, Run
from ._plugin_items import around_body, cancel_timeout
from ._plugin_state import STATE, State
from ._running import Awaited
from ._thrown import is_abort

_FOLDER_FIXTURE = ("tmp_path", "_pytest.tmpdir")
_COVERAGE = ("COV_CORE_", "COVERAGE_PROCESS_")
# Plugins that would write a file, start workers or wait for a person. Others write at the end of
# the session, to which the child never comes.
_OPTIONS: dict[str, object] = {
    "capture": "no",
    "tbstyle": "native",
    "fulltrace": False,
    "showlocals": False,
    "usepdb": False,
    "trace": False,
    "log_file": os.devnull,
    "xmlpath": None,
    "pastebin": None,
    "cov_source": [],
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "report_log": None,
    "htmlpath": None,
    "allure_report_dir": None,
    "clean_alluredir": False,
}


def errand(item: pytest.Item) -> str:
    return "::".join([str(item.path), *(node.name for node in item.listchain()[1:])])


def spawn(
    children: Children,
    state: State,
    variables: Mapping[str, str] = {},
    coverage: object = None,
    *,
    awaited: Awaited | None = None,
) -> None:
    """In the parent. With `awaited`, a test is run once, as far as that sweep of its own."""
    config, started = state.config, state.config.invocation_params
    arguments = [os.fspath(it) for it in started.args]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    temporary = f"{children.folder}/tmp"
    if state.worker and getattr(config.option, "basetemp", None):
        # xdist's manual has workers share a fixture's data through the folder above their own.
        temporary = f"{config.option.basetemp}-sweep-{os.path.basename(children.folder)}"
    arguments[end:end] = [
        f"--rootdir={config.rootpath}",
        f"--basetemp={temporary}",
    ]
    if config.pluginmanager.has_plugin("cacheprovider"):
        arguments.insert(end, f"--override-ini=cache_dir={children.folder}/cache")
    plugins = [getattr(it, "__name__", it) for it in started.plugins or ()]
    names = [it for it in plugins if isinstance(it, str) and it in sys.modules]
    # These start coverage.py in a new interpreter, which only the processes of a test should do.
    own = {key: it for key, it in os.environ.items() if key.startswith(_COVERAGE)}
    environment = {key: it for key, it in state.environment.items() if key not in own}
    task = _Task(state.worker, {**own, **variables}, coverage, awaited)
    job = partial(_run, str(started.dir), arguments, names, task)
    children.spawn_with(job, state.path, environment)


@dataclass
class _Task:
    worker: dict[str, object] | None
    """The identity of the parent, if it is a worker of xdist."""
    variables: dict[str, str]
    """For the processes that tests start."""
    coverage: object
    awaited: Awaited | None


def _run(
    folder: str, arguments: list[str], plugins: list[str], task: _Task, family: Family
) -> None:
    os.chdir(folder)
    sys.argv = ["pytest", *arguments]
    os._exit(pytest.main(arguments, [*plugins, _Child(family, task)]))


class _Child:
    def __init__(self, family: Family, task: _Task) -> None:
        self._family = family
        self._task = task
        self._items: dict[str, pytest.Item] = {}
        self._run: Run | None = None
        self._has_served = False
        self._recorder: Recorder | None = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Iterator[None]:
        _set_options(early_config.known_args_namespace)
        # In case collecting starts CUDA.
        self._family.branch()
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        _set_options(config.option)
        if self._task.worker is not None:
            vars(config).update(workerinput=self._task.worker, workeroutput={})
        yield

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items[errand(item)] = item

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            print(report.longreprtext)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Iterator[None]:
        outcome: Any = yield
        leave_after(partial(self._serve, session, outcome))

    def _serve(self, session: Any, collected: Any) -> None:
        collected.get_result()
        session.config.stash[STATE].is_child = True
        self._family.branch()
        errands = self._family.errands()
        os.environ.update(self._task.variables)
        if self._task.coverage:
            self._recorder = Recorder(self._task.coverage, self._family.folder)
        try:
            self._run_errands(session, errands)
        finally:
            with self._family.ending():
                session._setupstate.teardown_exact(None)

    def _run_errands(self, session: Any, errands: Iterator[str]) -> None:
        path = None
        for key in errands:
            if not (item := self._items.get(key)):
                sys.exit(
                    "The test was not collected here. Its id must be the same in each process."
                )
            session._setupstate.teardown_exact(item)
            # A sweep collects only its own runs' garbage, and not that of a module's fixtures.
            if path not in (None, item.path):
                gc.collect()
            path = item.path
            if self._task.awaited:
                self._run_once(item)
                if not self._has_served:
                    return
            else:
                marker = item.get_closest_marker("cuda_sweep")
                own = marker.kwargs if marker else {}
                serve(Loop(partial(self._trial, item), own.get("gauges"), own.get("allow")))
                if self._recorder:
                    self._recorder.save(now=True)

    def _trial(self, item: pytest.Item, run: Run) -> None:
        self._run = run
        # Nobody reads pytest's text of a run's failure, which takes longer than many a test.
        vars(item)["repr_failure"] = lambda _: ""
        with around_body(item, run.armed):
            self._run_once(item)
        self._run = None
        if self._recorder:
            self._recorder.save()

    def _run_once(self, item: Any) -> None:
        stores = [(it, set(it)) for it in (vars(item), item.stash._storage)]
        try:
            # With a twin as the next test, only the function's fixtures are torn down.
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=copy.copy(item))
        except BaseException as error:
            # As after `pytest.exit`: the fixtures are in no state for another run.
            print(repr(error))
            try:
                item.session._setupstate.teardown_exact(None)
            finally:
                os._exit(1)
        if inspect.ismethod(vars(item).get("_obj")):
            # The next run gets another instance of the class.
            item._obj = None
            vars(item).pop("_instance", None)
        # What a plugin keeps there, such as the exception, would pass for the test's leak.
        for store, before in stores:
            for key in store.keys() - before:
                del store[key]
        # A warning may have an exception in it, too.
        for name, hook in vars(item.config.pluginmanager.hook).items():
            if name in ("pytest_warning_recorded", "pytest_warning_captured"):
                hook._call_history.clear()
        for name in ("last_exc", "last_type", "last_value", "last_traceback"):
            vars(sys).pop(name, None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item) -> bool:
        cancel_timeout(item)
        runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        """pytest would keep the folders of thousands of runs."""
        is_folder = (fixturedef.argname, fixturedef.func.__module__) == _FOLDER_FIXTURE
        if is_folder and fixturedef.cached_result and fixturedef.cached_result[0]:
            shutil.rmtree(fixturedef.cached_result[0], ignore_errors=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        _running.current.awaited = self._task.awaited

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Iterator[None]:
        outcome: Any = yield
        if call.excinfo is None:
            return
        error = call.excinfo.value
        if isinstance(error, Served):
            self._has_served = True
        elif self._run:
            self._run.raised.append(Skipped(error) if is_abort(error) else error)
        else:
            print(outcome.get_result().longreprtext)


class Skipped(Exception):
    """A run that is skipped has not passed, and has not failed an assertion either."""


def _set_options(options: object) -> None:
    vars(options).update({key: it for key, it in _OPTIONS.items() if hasattr(options, key)})
