"""Runs in the judge's sandbox, and has pytest and unittest write each test's result to a report.

Python loads a module of this name from PYTHONPATH as it starts. It must work on a task's own Python, 3.7
or later, and import nothing that the code under test could have a module of its own for, such as json.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_HERE = __file__.rpartition("/")[0]
_REPORTS = "PAIRLAB_REPORTS"
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), *b'"\\')}
_HALF_A_DETAIL = 2000
# A test may replace these with mocks.
_write, _close = os.write, os.close


class Report:
    """One run of a test runner. A run inside it, such as pytester's, finds no folder and writes nothing."""

    def __init__(self) -> None:
        self._folder = os.environ.pop(_REPORTS)
        path = f"{self._folder}/lines.{os.getpid()}"
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self.add(event="start")

    def add(self, **fields: str) -> None:
        detail = fields.get("detail", "")
        if len(detail) > 2 * _HALF_A_DETAIL:
            fields["detail"] = f"{detail[:_HALF_A_DETAIL]}\n…\n{detail[-_HALF_A_DETAIL:]}"
        pairs = ",".join(f'"{key}":"{value.translate(_ESCAPES)}"' for key, value in fields.items())
        _write(self._file, f"{{{pairs}}}\n".encode(errors="replace"))

    def end(self) -> None:
        self.add(event="end")
        _close(self._file)
        os.environ[_REPORTS] = self._folder


class PytestRecorder:
    def __init__(self, root: str) -> None:
        self._root = root
        self._report = Report()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._report.add(event="running", name=nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._add(report, "failed" if report.when == "call" else "error", report.longreprtext)
        elif report.skipped:
            self._add(report, "skipped")
        # A subtest has a context. Its passing says nothing of the test around it.
        elif report.passed and report.when == "call" and not hasattr(report, "context"):
            self._add(report, "passed")

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report, "error" if report.failed else "skipped", report.longreprtext)

    def pytest_unconfigure(self) -> None:
        self._report.end()

    def _add(self, report: Any, status: str, detail: str = "") -> None:
        file = report.nodeid.partition("::")[0]
        file = file and f"{self._root}/{file}"
        self._report.add(event="result", name=report.nodeid, status=status, detail=detail, file=file)


def pytest_configure(config: Any) -> None:
    if _REPORTS in os.environ:
        root = getattr(config, "rootpath", None) or config.rootdir
        config.pluginmanager.register(PytestRecorder(str(root)))


def _join_pytest(config: Any) -> None:
    """PYTEST_PLUGINS would reach the tests' own subprocesses, and entry points can be switched off."""
    if hasattr(config, "default_plugins"):
        config.default_plugins += (__name__,)


def _join_unittest(module: Any) -> None:
    plain_run = module.TextTestRunner.run

    def run(runner: Any, tests: Any) -> Any:
        if _REPORTS not in os.environ:
            return plain_run(runner, tests)
        report, make_result = Report(), runner._makeResult
        runner._makeResult = lambda: _record_unittest(make_result(), report)
        try:
            result = plain_run(runner, tests)
        finally:
            del runner._makeResult
        report.end()
        return result

    module.TextTestRunner.run = run


def _record_unittest(result: Any, report: Report) -> Any:
    def add(test: Any, status: str, error: Any = None) -> None:
        detail = result._exc_info_to_string(error, test) if error else ""
        # A subtest stands for its test, and a class's fixture is named `setUpClass (module.Class)`.
        test = test.test_case if type(test).__name__ == "_SubTest" else test
        name, place = _id_of(test), ""
        if type(test).__name__ == "_ErrorHolder":
            name, _, place = name.partition(" (")
        name = f"{place[:-1]}.{name}" if place else name
        report.add(event="result", name=name, status=status, detail=detail, file=_file_of(test))

    def add_subtest(test: Any, _: Any, error: Any) -> None:
        if error:
            add(test, "failed" if issubclass(error[0], test.failureException) else "error", error)

    def watch(method: str, note: Callable[..., None]) -> None:
        plain = getattr(result, method)

        def watched(*arguments: Any) -> None:
            note(*arguments)
            plain(*arguments)

        setattr(result, method, watched)

    watch("startTest", lambda test: report.add(event="running", name=_id_of(test)))
    watch("addSuccess", lambda test: add(test, "passed"))
    watch("addFailure", lambda test, error: add(test, "failed", error))
    watch("addError", lambda test, error: add(test, "error", error))
    watch("addSkip", lambda test, _: add(test, "skipped"))
    watch("addExpectedFailure", lambda test, _: add(test, "skipped"))
    watch("addUnexpectedSuccess", lambda test: add(test, "failed"))
    watch("addSubTest", add_subtest)
    return result


def _id_of(test: Any) -> str:
    """A test may use the name `id` for a value of its own."""
    methods = (vars(kind).get("id") for kind in type(test).__mro__)
    return str(next(method for method in methods if callable(method))(test))


def _file_of(test: Any) -> str:
    if hasattr(test, "_dt_test"):
        file = test._dt_test.filename
    else:
        file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
    return os.path.realpath(file) if isinstance(file, str) else ""


class AfterImport:
    """Joins a runner when it is imported, so that other programs load nothing more."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, *_: object) -> ModuleSpec | None:
        join = {"_pytest.config": _join_pytest, "unittest.runner": _join_unittest}.get(name)
        spec: Any = PathFinder.find_spec(name, path) if join else None
        if join and spec:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), join(module))
        return spec or None


def _load_the_usual_sitecustomize() -> None:
    spec: Any = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != _HERE])
    if spec and spec.origin:
        exec(spec.loader.get_code(__name__), {"__name__": __name__, "__file__": spec.origin})


if _REPORTS in os.environ:
    sys.meta_path.insert(0, AfterImport)
_load_the_usual_sitecustomize()
