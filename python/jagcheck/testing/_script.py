"""A program that shows one failure, with only the framework, the user's function and any simulator."""

import builtins
import json
import symtable
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._native import GuardedBuffer
from .._triton import interpreter, simulation
from . import _script_parts as parts
from ._excerpt import FailingCalls, comment, excerpt_of
from ._launch import Form, Launch, forms_of, numbers_of, schedule_of
from ._literals import numbers_in, tensor_source
from ._origins import Uncopyable
from ._request import Recipe

_POISONED = ("unwritten", "unrepeatable")
_GUARDED = ("out_of_bounds", "crash")
_FAR_STRIDE = 1 << 30


def script_for(recipe: Recipe, reproducer: dict[str, Any], buffers: Sequence[GuardedBuffer]) -> str:
    return _Script(recipe, reproducer, buffers).text()


class _Script:
    def __init__(
        self, recipe: Recipe, reproducer: dict[str, Any], buffers: Sequence[GuardedBuffer]
    ) -> None:
        self._framework = framework = recipe.framework
        self._recipe, self._reproducer, self._buffers = recipe, reproducer, buffers
        self._folder = Path(json.loads(recipe.request)["folder"])
        self._gpu = simulation.pretended_gpu()
        self._parts = parts.BY_FRAMEWORK[framework.name]
        self._is_guarded = reproducer["symptom"] in _GUARDED and framework.has_layouts
        self._is_guarded &= not framework.is_on_device
        self._has_traps = self._is_guarded or reproducer["symptom"] in _POISONED
        self._has_traps &= framework.has_layouts
        # The kernel's name must differ from those of the rest, so that is first written with any.
        self._kernel = "kernel"
        self._excerpt, self._kernel = self._define_kernel()

    def _define_kernel(self) -> tuple[str, str]:
        reproducer, modules = self._reproducer, self._parts.modules()
        reserved = {"inf", "nan", "main", "simulate", "simulation", *dir(builtins)}
        reserved |= _names_bound_in("\n".join(self._helpers()), is_deep=False)
        reserved |= _names_bound_in(self._run(), is_deep=True)
        failure = FailingCalls(
            self._launches(),
            self._buffers,
            reproducer["symptom"],
            reproducer["timeout"],
            reproducer["is_simulated"],
        )
        try:
            return excerpt_of(self._recipe, failure, self._folder, modules, reserved)
        except Uncopyable:
            raise
        except Exception as error:
            # The user's objects run code of their own, which must not cost the finding.
            raise Uncopyable(f"the kernel could not be copied: {error!r}") from error

    def text(self) -> str:
        reproducer, environment = self._reproducer, self._framework.environment()
        # Python would take "coding:" in one of the first two lines for a declaration.
        heading = ["# coding: utf-8"]
        heading += comment(f"{reproducer['title']}\n{reproducer['detail']}", self._folder)
        if self._framework.is_on_device and reproducer["symptom"] == "out_of_bounds":
            heading += parts.ON_DEVICE
        settings = [f"os.environ[{name!r}] = {value!r}" for name, value in environment.items()]
        start = [
            *heading,
            "",
            *(["import os", *settings] if settings else []),
            *self._framework.preamble(),
            *self._simulation(),
            "from math import inf, nan",
        ]
        sections = ["\n".join(start), self._excerpt, *self._helpers()]
        sections += [self._run(), f"def main():\n{_indented(self._verdict())}", "main()"]
        return "\n\n\n".join(it.strip("\n") for it in sections) + "\n"

    def _simulation(self) -> list[str]:
        if not (self._reproducer["is_simulated"] or self._gpu):
            return []
        # A wrong cell that did not repeat is one of the second run.
        is_second = self._reproducer["symptom"] == "unrepeatable" and self._reproducer["cell"]
        return [parts.SIMULATED.format(self._simulate(is_second))]

    def _simulate(self, is_second_run: bool) -> str:
        second = self._reproducer["second_schedule"] if is_second_run else None
        schedule = second or schedule_of(self._reproducer["launches"][-1])
        return f"simulate({self._gpu!r}, schedule={schedule!r})"

    def _launches(self) -> list[Launch]:
        peer = (self._reproducer["cell"] or {}).get("peer")
        return [*self._reproducer["launches"], *([peer["launch"]] if peer else [])]

    def _helpers(self) -> list[str]:
        forms = [form for launch in self._launches() for form in forms_of(launch)]
        is_far = any(_FAR_STRIDE in form["strides"][:1] for form in forms)
        has_gap = any(form.get("gap") for form in forms)
        is_far |= has_gap or self._launches()[0]["is_hollow"]
        is_before = self._reproducer["cause"] == "access_before_start"
        memory = (
            parts.guarded_memory(is_before, is_far) if self._is_guarded or is_far else parts.MEMORY
        )
        helpers = [memory] if self._framework.has_layouts else []
        helpers += [self._parts.tensor] + ([self._parts.traps] if self._has_traps else [])
        helpers += [parts.AFTER_A_GAP] if has_gap else []
        repeats = (it for it in self._launches() if it["other"])
        helpers += [
            parts.LISTED,
            *{parts.REUSED if it["contents"] else parts.TWICE: None for it in repeats},
        ]
        uses_triton = (
            self._reproducer["is_simulated"] or interpreter.is_on() and interpreter.is_loaded()
        )
        helpers = [it.replace("INPUT_ALIGNMENT", "16" if uses_triton else "1") for it in helpers]
        return [it.replace("DEVICE", repr(self._framework.device)) for it in helpers]

    def _run(self) -> str:
        launch, cell = self._reproducer["launches"][-1], self._reproducer["cell"]
        count, names, updated = len(launch["ranks"]), launch["differentiated"], launch["updated"]
        has_repeat = any(it["other"] for it in self._launches())
        lines = [f"results = {self._kernel}(**arguments)", *(["then()"] if has_repeat else [])]
        is_about_returned = bool(cell) and cell["result"] >= count + len(updated) + len(names)
        if launch["outputs"] and names:
            lines += ["results = arguments['out'] if results is None else results"]
        elif launch["outputs"] and not is_about_returned:
            lines += ["results = arguments['out']"]
        returned = ["listed(results)"] if count else []
        if count and not launch["outputs"]:
            returned = [f"list(map(unbatched, listed(results), {launch['ranks']}))"]
        elif count and updated:
            returned = [f"listed(results)[:{count}]"]
        returned += [f"[arguments[name] for name in {updated}]"] if updated else []
        lines += [f"return {' + '.join(returned)}"]
        if names:
            backward = self._parts.backward.replace("NAMES", repr(names))
            lines = [f"def forward(arguments):\n{_indented(lines)}", "", backward]
        if launch["outputs"] and (names or is_about_returned):
            last = f" + results[:{count}]" if is_about_returned else ""
            others = f" + results[{count}:]" if names or updated else ""
            lines = [f"def call():\n{_indented(lines)}", "", "results = call()"]
            lines += [f"return listed(arguments['out']){others}{last}"]
        parameters = "arguments" + ", upstream" * bool(names) + ", then=lambda: None" * has_repeat
        decorator = "@trapped\n" if self._has_traps else ""
        return f"{decorator}def run({parameters}):\n{_indented(lines)}"

    def _call(self, launch: Launch) -> str:
        own, other = self._arguments(launch), launch["other"]
        if other is None:
            return f"run({own})"
        if launch["contents"] is None:
            return f"run_twice([{own}], [{self._arguments(other)}])"
        return f"run_on_reused_tensors([{self._arguments(other)}], [{own}])"

    def _verdict(self) -> list[str]:
        reproducer = self._reproducer
        *earlier, launch = reproducer["launches"]
        lines = ["POISON[0] = 0"] if launch["is_hollow"] else []
        lines += [self._call(it) for it in earlier]
        call, cell = self._call(launch), reproducer["cell"]
        if cell:
            return lines + self._judge_cell(call, cell)
        if reproducer["symptom"] == "input_changed" or reproducer["cause"] == "write_to_gap":
            return lines + self._judge_inputs(launch)
        match reproducer["symptom"]:
            case "wrong_form":
                forms = [(it["dtype"], tuple(it["shape"])) for it in reproducer["forms"]]
                return [*lines, f"results = {call}", *parts.SAME_FORMS.format(forms).splitlines()]
            case "unrepeatable":
                runs = [f"first = {call}", f"second = {call}"]
                if reproducer["is_simulated"]:
                    runs[1] = f"with {self._simulate(True)}:\n{_indented(runs[1:])}"
                return [*lines, *runs, *parts.SAME_BITS.splitlines()]
            case "timeout":
                limit = f"faulthandler.dump_traceback_later({reproducer['timeout']}, exit=True)"
                return ["import faulthandler", limit, *lines, call]
            case "crash" if reproducer["cause"] == "exit":
                return parts.MUST_RETURN.format(_indented([*lines, call])).splitlines()
        return ["import faulthandler", "faulthandler.enable()", *lines, call]

    def _judge_cell(self, call: str, cell: dict[str, Any]) -> list[str]:
        def at(index: list[int]) -> str:
            return f"[{cell['result']}][{tuple(index)}].item()"

        if noise := cell.get("noise"):
            lines = [f"result = {call}[{cell['result']}]"]
            lines += [f"{name} = {value}" for name, value in noise.items()]
            return lines + parts.WITHIN_NOISE.splitlines()
        if refused := cell.get("refused"):
            values = [float(value) for result in refused for value in result["values"]]
            lines = [f"results = {call}", f"indices = {[it['indices'] for it in refused]}"]
            return [*lines, f"refused = {values}", *parts.NOT_REFUSED.splitlines()]
        lines = [f"cell = {call}{at(cell['index'])}"]
        if "range" in cell:
            low, high = numbers_in(self._buffers, cell["range"]).tolist()
            if low != low:  # noqa: PLR0124 - it is NaN.
                return [*lines, "assert cell != cell, f'the cell is {cell}, but must be NaN'"]
            complaint = f"f'the cell is {{cell}}, but must be from {low} to {high}'"
            return [*lines, f"assert {low} <= cell <= {high}, {complaint}"]
        if peer := cell.get("peer"):
            other = f"other = {self._call(peer['launch'])}{at(peer['index'])}"
            near = f"cell == other or abs(cell - other) <= {peer['allowance']}"
            both_nan = "(cell != cell and other != other)"
            complaint = "f'one cell is {cell}, and then {other}'"
            poison = ["POISON[0] = 0x5A"] if self._has_traps else []
            return [*lines, *poison, other, f"assert {near} or {both_nan}, {complaint}"]
        return [*lines, "POISON[0] = 0x5A", f"other = {call}{at(cell['index'])}", parts.WRITTEN]

    def _judge_inputs(self, launch: Launch) -> list[str]:
        tensors = {name: form for name, form in launch["tensors"].items() if not form.get("gap")}
        # With its own cells put back, all that is left of an update is a write between them.
        undone = [
            f"given[0][{name!r}][...] = {self._tensor(tensors[name])}\n"
            for name in launch["updated"]
            if name in tensors
        ]
        comparison = self._parts.same_inputs.format(list(tensors), "".join(undone))
        return [f"given = [{self._arguments(launch)}]", *comparison.splitlines()]

    def _arguments(self, launch: Launch) -> str:
        items = [(name, self._tensor(form)) for name, form in launch["tensors"].items()]
        items += [(name, repr(value)) for name, value in numbers_of(launch).items()]
        if outputs := [f"tensor(None, {it['dtype']!r}, {it['shape']})" for it in launch["outputs"]]:
            items += [("out", outputs[0] if len(outputs) == 1 else f"({', '.join(outputs)})")]
        text = "{\n" + "".join(f"    {name!r}: {value},\n" for name, value in items) + "}"
        if upstream := [f"    {at}: {self._tensor(form)},\n" for at, form in launch["upstream"]]:
            text += ", {\n" + "".join(upstream) + "}"
        return text

    def _tensor(self, form: Form) -> str:
        return tensor_source(self._buffers, form)


def _names_bound_in(text: str, is_deep: bool) -> set[str]:
    """Its global names; and if `is_deep`, those in its functions too."""
    tables, names = [symtable.symtable(text, "<script>", "exec")], set()
    for table in tables:
        names |= {it.get_name() for it in table.get_symbols() if it.is_local()}
        tables += table.get_children() if is_deep else []
    return names


def _indented(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
