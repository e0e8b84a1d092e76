"""Python that was written for each pinned release still works. See docs/testing.md."""

import doctest
import importlib.util
import inspect
import json
import pkgutil
import runpy
import shlex
import subprocess
import sys
from importlib import metadata, resources
from pathlib import Path

import pytest

PINNED = Path(__file__).parents[2] / "conformance/tests/release/pinned"
Parameter = inspect.Parameter


@pytest.fixture(params=sorted(PINNED.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param / "python"


@pytest.fixture
def api(release):
    return json.loads((release / "api.json").read_text())


def assert_takes_the_same_calls(name, recorded):
    signature = inspect.signature(pkgutil.resolve_name(name))
    today = list(signature.parameters.values())
    required = []
    for position, parameter in enumerate(recorded):
        kind, _, rest = parameter.partition(" ")
        keyword, _, default = rest.partition("=")
        what = f"{name}: {parameter}"
        if kind.startswith("VAR_"):
            assert kind in [it.kind.name for it in today], what
            continue
        if kind.startswith("POSITIONAL"):
            assert position < len(today), what
            assert today[position].kind <= Parameter.POSITIONAL_OR_KEYWORD, what
        if kind != "POSITIONAL_ONLY":
            assert keyword in signature.parameters, what
            assert signature.parameters[keyword].kind != Parameter.POSITIONAL_ONLY, what
        same = signature.parameters[keyword] if kind == "KEYWORD_ONLY" else today[position]
        assert kind == "POSITIONAL_ONLY" or same.name == keyword, what
        if default:
            assert repr(same.default) == default, what
        else:
            required.append(same)
    for it in today:
        is_optional = it.default is not it.empty or it.kind.name.startswith("VAR_")
        assert is_optional or it in required, f"{name} now needs {it.name}"


def test_every_name_is_exported_and_takes_the_same_calls(api):
    for name, parameters in api["names"].items():
        module, _, attribute = name.partition(":")
        assert attribute.partition(".")[0] in importlib.import_module(module).__all__, name
        pkgutil.resolve_name(name)
        if parameters is not None:
            assert_takes_the_same_calls(name, parameters)


def test_the_same_calls_give_the_same_results(release):
    file, flags = str(release / "calls.txt"), doctest.IGNORE_EXCEPTION_DETAIL
    results = doctest.testfile(file, module_relative=False, optionflags=flags)
    assert results.attempted and not results.failed


def test_the_shipped_adapters_and_their_files_keep_their_names(api):
    for name in api["adapters"]:
        assert importlib.util.find_spec(f"jagcheck.adapters.{name}"), name
    for file in api["adapter_files"]:
        assert (resources.files("jagcheck.adapters") / file).is_file(), file


def test_an_adapter_checks_itself_with_flags_as_keywords(release, tmp_path):
    adapters, report = runpy.run_path(str(release / "kernels.py")), tmp_path / "report.json"
    flags = {"seed": 3, "cases": 30, "small": True, "huge": False, "out": tmp_path}
    adapters["adapter"].check(**flags, json=report)
    report = json.loads(report.read_text())
    assert (report["seed"], report["targets"], len(report["ops"])) == (3, ["pinned"], 5)
    assert all(op["cases"] == 30 and op["tallies"][0]["passed"] for op in report["ops"])
    with pytest.raises(AssertionError, match="it refuses everything"):
        adapters["wrong"].check(**flags, fail_fast=True)


@pytest.mark.parametrize("launcher", [[], ["-m", "jagcheck.adapter"]], ids=["script", "module"])
def test_the_command_runs_an_adapter(release, launcher, tmp_path):
    name = ["pinned"] if launcher else []
    program = shlex.join([sys.executable, *launcher, str(release / "kernels.py"), *name])
    check = ["check", "--command", program, "--seed=0", "--cases=30", "--small"]
    run = subprocess.run([sys.executable, "-m", "jagcheck", *check], cwd=tmp_path, check=False)
    assert run.returncode == 0


def test_the_package_installs_the_command():
    assert "jagcheck" in metadata.entry_points(group="console_scripts").names
