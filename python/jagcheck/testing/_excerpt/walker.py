"""Walks the source of one function, and tells `Reads` what it does with each object that is known.

Both sides of a branch are walked. With a trace, a statement ran or it did not. Without one, all
that a condition guards may have run.
"""

import ast
import builtins
import enum
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from .. import _origins
from .classes import is_kept_as_value, mangled, statements_of
from .trace import Trace

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_ITERATING = (all, any, enumerate, list, max, min, reversed, set, sorted, sum, tuple, zip)


UNKNOWN: Any = object()
"""A value that only running the code would give."""


class Level(enum.IntEnum):
    """Whether a value was read, or a piece of code ran."""

    UNREAD = 0
    MAYBE = 1
    SURE = 2


class Arguments(NamedTuple):
    positional: list[Any]
    keywords: dict[str, Any]
    is_open: bool = False
    """Whether there may be others."""

    def after(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> "Arguments":
        """As `partial` adds its own."""
        return Arguments(
            [*positional, *self.positional], {**keywords, **self.keywords}, self.is_open
        )

    def values(self) -> list[Any]:
        return [*self.positional, *self.keywords.values()]


class Reader(Protocol):
    """The side of `Reads` that a walker sees."""

    words: set[object]
    imports: dict[str, None]

    def touch(self, value: Any, level: Level) -> None: ...
    def use(self, value: Any, level: Level) -> None: ...
    def test(self, value: Any, level: Level) -> None: ...
    def iterate(self, value: Any, level: Level) -> None: ...
    def item(self, owner: Any, key: Any, level: Level, is_read: bool = True) -> Any: ...
    def attribute(self, owner: Any, name: str, level: Level, after: type | None = None) -> Any: ...
    def any_attribute(self, owner: Any, level: Level) -> None: ...
    def call(self, callee: Any, arguments: Arguments, level: Level) -> Any: ...


class Walker:
    def __init__(self, reader: Reader, defined: Any, level: Level, trace: Trace | None) -> None:
        self._reader, self._defined, self._level, self._trace = reader, defined, level, trace
        self._outer = ChainMap(
            _origins.enclosed_by(defined), _origins.globals_of(defined), vars(builtins)
        )
        self._locals: ChainMap[str, Any] = ChainMap()
        self._declared: set[str] = set()
        self._returned: list[tuple[Any, Level]] = []
        self._nested: list[tuple[_Function, ChainMap[str, Any], Level]] = []
        self._self: Any = UNKNOWN

    def run(self, node: Any, arguments: Arguments) -> Any:
        """Walks a call of the function, and gives what it returns."""
        self._bind(node.args, arguments)
        self._body(node)
        returned = self._one_of(self._returned)
        self._walk_nested()
        return returned

    def define(self, node: Any, registrations: Iterable[ast.stmt]) -> None:
        """Walks what runs as the function or the class is defined, but for the values that it keeps."""
        self._header(node)
        if isinstance(node, ast.ClassDef):
            self._class_body(node)
        self._block(registrations, node)
        self._walk_nested()

    def _class_body(self, node: ast.ClassDef) -> None:
        members = vars(self._defined)
        for statement in statements_of(self._defined, node):
            if isinstance(statement, ast.AnnAssign):
                self._annotation(statement.annotation)
            if is_kept_as_value(self._defined, statement):
                continue
            is_method = isinstance(statement, ast.FunctionDef)
            parts = getattr(statement, "decorator_list", []) if is_method else [statement]
            for name in (it for part in parts for it in ast.walk(part)):
                is_read = isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)
                if is_read and (word := ast.unparse(name)) in members:
                    self._use(self._reader.attribute(self._defined, word, self._level))
            if not is_method:
                with self._at(Level.MAYBE):
                    self._statement(statement)

    def _header(self, node: Any) -> None:
        for decorator in getattr(node, "decorator_list", ()):
            self._use(self._value(decorator))
        for keyword in getattr(node, "keywords", ()):
            self._use(self._value(keyword.value))
        parameters = _parameters(node.args) if hasattr(node, "args") else []
        annotations = [getattr(node, "returns", None), *(it.annotation for it in parameters)]
        for annotation in filter(None, [*annotations, *getattr(node, "bases", ())]):
            self._annotation(annotation)

    def _annotation(self, node: ast.expr) -> None:
        for name in ast.walk(node):
            if isinstance(name, ast.Name):
                self._reader.touch(self._value(name), self._level)

    def _bind(self, parameters: ast.arguments, arguments: Arguments) -> None:
        names = [it.arg for it in (*parameters.posonlyargs, *parameters.args)]
        defaults = dict(zip(names[::-1], (self._defined.__defaults__ or ())[::-1]))
        defaults |= self._defined.__kwdefaults__ or {}
        given, keywords = dict(zip(names, arguments.positional)), dict(arguments.keywords)
        for name in (*names, *(it.arg for it in parameters.kwonlyargs)):
            self._reader.words.add(name)
            if name in keywords:
                given[name] = keywords.pop(name)
            elif name not in given:
                given[name] = self._if_closed(defaults.get(name, UNKNOWN), arguments)
        if parameters.vararg:
            rest = tuple(arguments.positional[len(names) :])
            given[parameters.vararg.arg] = self._if_closed(rest, arguments)
        if parameters.kwarg:
            given[parameters.kwarg.arg] = self._if_closed(keywords, arguments)
        self._locals.update(given)
        self._self = given[names[0]] if names else UNKNOWN

    def _if_closed(self, value: Any, arguments: Arguments) -> Any:
        if not arguments.is_open:
            return value
        self._reader.use(value, Level.MAYBE)
        return UNKNOWN

    def _body(self, node: _Function) -> None:
        if isinstance(node, ast.Lambda):
            self._level = self._level_of(node.body, self._level)
            self._returned.append((self._value(node.body), self._level))
        else:
            self._block(node.body[ast.get_docstring(node) is not None :], node)

    def _walk_nested(self) -> None:
        """They come last, since they may name what is assigned after them."""
        trace = self._trace
        while self._nested:
            node, scope, level = self._nested.pop()
            self._locals = scope.new_child({it.arg: UNKNOWN for it in _parameters(node.args)})
            self._level, self._returned = min(level, Level.MAYBE), []
            # A decorator may be a compiler, which reads the code and does not run it.
            self._trace = None if getattr(node, "decorator_list", None) else trace
            self._body(node)
            for value, level in self._returned:
                self._reader.use(value, level)

    @contextmanager
    def _at(self, most: Level) -> Iterator[None]:
        earlier, self._level = self._level, min(self._level, most)
        yield
        self._level = earlier

    def _level_of(self, node: ast.stmt | ast.expr, otherwise: Level) -> Level:
        has_run = self._trace.has_run(self._defined, node) if self._trace else None
        return otherwise if has_run is None else Level.SURE if has_run else Level.UNREAD

    def _block(self, statements: Iterable[ast.stmt], parent: Any) -> None:
        earlier = self._level
        for statement in statements:
            if self._trace and statement.lineno > parent.lineno:
                has_run = self._trace.has_run_lines(self._defined, statement)
                self._level = Level.SURE if has_run else Level.UNREAD
            else:
                self._level = self._level_of(statement, self._level)
            self._statement(statement)
            exits = ast.Return | ast.Break | ast.Continue
            if not isinstance(statement, ast.FunctionDef) and any(
                isinstance(it, exits) for it in ast.walk(statement)
            ):
                self._level = min(self._level, Level.MAYBE)
        self._level = earlier

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Return(value=value):
                self._returned.append((value and self._value(value), self._level))
            case ast.Assign(targets=targets, value=value):
                result = self._value(value)
                for target in targets:
                    self._store(target, result)
            case ast.AnnAssign(target=target, value=value):
                if value:
                    self._store(target, self._value(value))
            case ast.AugAssign(target=target, value=value):
                self._use(self._value(target))
                self._use(self._value(value))
                self._store(target, UNKNOWN)
            case ast.For(target=target, iter=source):
                self._reader.iterate(self._value(source), self._level)
                self._store(target, UNKNOWN)
                with self._at(Level.MAYBE):
                    self._block([*node.body, *node.orelse], node)
            case ast.Assert(test=test, msg=message):
                self._reader.test(self._value(test), self._level)
                if message:
                    self._reader.use(*self._guarded(message))
            case ast.If(test=test) | ast.While(test=test):
                self._reader.test(self._value(test), self._level)
                with self._at(Level.MAYBE):
                    self._block([*node.body, *node.orelse], node)
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                self._declared.update(names)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._header(node)
                self._assign(node.name, self._function(node))
            case _:
                self._children(node)

    def _children(self, node: ast.AST) -> None:
        """For any other node: what it holds is read, and its blocks may run."""
        for _, field in ast.iter_fields(node):
            children = field if isinstance(field, list) else [field]
            if children and isinstance(children[0], ast.stmt):
                with self._at(Level.SURE if isinstance(node, ast.With) else Level.MAYBE):
                    self._block(children, getattr(node, "pattern", node))
                continue
            for child in children:
                if isinstance(getattr(child, "ctx", None), ast.Store):
                    self._store(child, UNKNOWN)
                elif isinstance(child, ast.expr):
                    self._use(self._value(child))
                elif isinstance(child, ast.AST):
                    self._children(child)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                self._assign(alias.asname or module, sys.modules.get(module, UNKNOWN))
            else:
                module = node.module or ""
                owner = sys.modules.get(module, UNKNOWN)
                value = self._reader.attribute(owner, alias.name, self._level)
                self._assign(alias.asname or alias.name, value)
            self._reader.imports[module] = None

    def _function(self, node: _Function) -> Any:
        for default in filter(None, (*node.args.defaults, *node.args.kw_defaults)):
            self._reader.use(self._value(default), min(self._level, Level.MAYBE))
        self._nested.append((node, self._locals, self._level))
        return UNKNOWN

    def _store(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(id=name):
                self._assign(name, value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                if type(value) not in (tuple, list) or len(value) != len(targets):
                    self._reader.iterate(value, self._level)
                    value = [UNKNOWN] * len(targets)
                self._reader.touch(value, self._level)
                for it, item in zip(targets, value):
                    self._store(it, item)
            case ast.Starred(value=inner):
                self._use(value)
                self._store(inner, UNKNOWN)
            case _:
                self._value(target)
                self._reader.use(value, min(self._level, Level.MAYBE))

    def _assign(self, name: str, value: Any) -> None:
        """A variable is followed only while it has had one value."""
        if self._level is Level.UNREAD:
            return
        earlier = self._locals.maps[0].get(name, value)
        if earlier is not value or name in self._declared:
            self._reader.use(earlier, Level.MAYBE)
            self._reader.use(value, Level.MAYBE)
            value = UNKNOWN
        if name not in self._declared:
            self._locals[name] = value

    def _use(self, value: Any) -> None:
        self._reader.use(value, self._level)

    def _value(self, node: ast.expr) -> Any:
        reader, level = self._reader, self._level
        match node:
            case ast.Constant(value=value):
                reader.words.add(value)
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                return -number
            case ast.Name(id=name):
                name = self._mangled(name)
                return self._locals.get(name, self._outer.get(name, UNKNOWN))
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name):
                after = self._outer.get("__class__")
                return reader.attribute(self._self, self._mangled(name), level, after)
            case ast.Attribute(value=owner, attr=name):
                return reader.attribute(self._value(owner), self._mangled(name), level)
            case ast.Subscript(value=owner, slice=key):
                return reader.item(self._value(owner), self._value(key), level)
            case ast.Tuple(elts=items) if not any(isinstance(it, ast.Starred) for it in items):
                return tuple(map(self._value, items))
            case ast.Starred(value=inner):
                reader.iterate(self._value(inner), level)
            case ast.Call():
                return self._call(node)
            case ast.NamedExpr(target=target, value=inner):
                self._store(target, value := self._value(inner))
                return value
            case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()], comparators=[right]):
                self._compare_identity(self._value(left), self._value(right))
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
                reader.item(self._value(right), self._value(left), level, is_read=False)
            case ast.IfExp(test=test, body=body, orelse=other):
                reader.test(self._value(test), level)
                return self._one_of([self._guarded(body), self._guarded(other)])
            case ast.BoolOp(values=[first, *rest]):
                operands = [(self._value(first), level), *map(self._guarded, rest)]
                for operand in operands:
                    reader.test(*operand)
                # An operand that is known to be false is passed over by `or`.
                is_or = isinstance(node.op, ast.Or)
                return self._one_of(
                    [it for it in operands if not is_or or it[0] is not None] or operands
                )
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                reader.test(self._value(inner), level)
            case ast.Lambda():
                return self._function(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._comprehension(node)
            case ast.List(elts=items) | ast.Dict(values=items):
                # To put a value in a container is not yet to read it.
                for key in filter(None, getattr(node, "keys", ())):
                    self._use(self._value(key))
                for item in items:
                    reader.use(self._value(item), min(level, Level.MAYBE))
            case _:
                self._children(node)
        return UNKNOWN

    def _compare_identity(self, left: Any, right: Any) -> None:
        # A gap is not None either.
        if left is not None and right is not None:
            self._reader.touch(left, self._level)
            self._reader.touch(right, self._level)

    def _guarded(self, node: ast.expr) -> tuple[Any, Level]:
        """The value of an expression that a condition guards, and whether it ran."""
        earlier = self._level
        self._level = level = earlier and self._level_of(node, Level.MAYBE)
        value, self._level = self._value(node), earlier
        return value, level

    def _one_of(self, outcomes: list[tuple[Any, Level]]) -> Any:
        possible = {id(value): value for value, level in outcomes if level}
        if len(possible) == 1:
            return possible.popitem()[1]
        for value, level in outcomes:
            self._reader.use(value, min(level, Level.MAYBE))
        return UNKNOWN

    def _comprehension(self, node: _Comprehension) -> None:
        self._locals, earlier = self._locals.new_child(), self._level
        for generator in node.generators:
            self._reader.iterate(self._value(generator.iter), self._level)
            self._store(generator.target, UNKNOWN)
            for condition in generator.ifs:
                self._use(self._value(condition))
                self._level = min(self._level, Level.MAYBE)
        for result in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            self._use(self._value(result))
        self._locals, self._level = self._locals.parents, earlier

    def _call(self, node: ast.Call) -> Any:
        reader, level, arguments = self._reader, self._level, self._arguments(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("get", "items", "keys"):
            owner = self._value(node.func.value)
            if isinstance(owner, dict | MappingProxyType):
                return self._call_on_dict(owner, arguments.positional)
            callee = reader.attribute(owner, node.func.attr, level)
        else:
            callee = self._value(node.func)
        match arguments.positional:
            case [owner, str(name), *defaults] if callee is getattr or callee is hasattr:
                self._use(name)
                value = reader.attribute(owner, name, level)
                if callee is hasattr:
                    return UNKNOWN
                return self._either(value, defaults)
            case [owner, *_] if callee is getattr or callee is hasattr:
                reader.any_attribute(owner, level)
            case [value, kinds] if callee is isinstance and not isinstance(value, str | bytes):
                for it in (value, *(kinds if isinstance(kinds, tuple) else [kinds])):
                    reader.touch(it, level)
                return UNKNOWN
            case values if any(callee is it for it in _ITERATING):
                for value in values:
                    reader.iterate(value, level)
        return reader.call(callee, arguments, level)

    def _call_on_dict(self, owner: Any, positional: list[Any]) -> Any:
        if not positional:
            self._reader.iterate(owner, self._level)
            return UNKNOWN
        return self._either(self._reader.item(owner, positional[0], self._level), positional[1:])

    def _either(self, found: Any, defaults: list[Any]) -> Any:
        for default in defaults if found is UNKNOWN else ():
            self._use(default)
        return found

    def _arguments(self, node: ast.Call) -> Arguments:
        positional: list[Any] = []
        keywords: dict[str, Any] = {}
        is_open = False
        for argument in node.args:
            is_starred = isinstance(argument, ast.Starred)
            value = self._value(argument.value if isinstance(argument, ast.Starred) else argument)
            if is_open or (is_starred and type(value) not in (tuple, list)):
                self._use(value)
                is_open = True
            elif is_starred:
                self._reader.touch(value, self._level)
                positional += value
            else:
                positional.append(value)
        for keyword in node.keywords:
            value = self._value(keyword.value)
            if keyword.arg:
                keywords[keyword.arg] = value
            elif type(value) is dict:
                keywords |= {name: self._reader.item(value, name, self._level) for name in value}
                self._reader.touch(value, self._level)
            else:
                self._use(value)
                is_open = True
        return Arguments(positional, keywords, is_open)

    def _mangled(self, name: str) -> str:
        *outer, _ = self._defined.__qualname__.split(".")
        return name if outer[-1:] in ([], ["<locals>"]) else mangled(name, outer[-1])


def _parameters(arguments: ast.arguments) -> list[ast.arg]:
    ordinary = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    return [it for it in (*ordinary, arguments.vararg, arguments.kwarg) if it]
