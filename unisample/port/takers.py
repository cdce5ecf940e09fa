"""Data code that one module defines, and another supplies with arguments or classes."""

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from unisample.port.job import PortJob
from unisample.port.links import import_path, star_paths

Role = Literal["function", "class", "variable"]


class Taker(NamedTuple):
    """A name to which what is given is data code."""

    name: str
    role: Role
    """A data class takes every argument and its subclasses. A variable takes what it decorates."""
    position: int | None = None
    keyword: str | None = None
    """Of one parameter. With neither, the function takes every argument."""


class Supply(NamedTuple):
    """A use of an imported name as a function, a base class or a class's decorator."""

    path: str
    """As `import_path` spells it."""
    node: ast.Call | ast.ClassDef
    is_decorator: bool = False

    def given_to(self, taker: Taker) -> Iterator[ast.AST]:
        """The arguments, or the class."""
        if isinstance(self.node, ast.ClassDef):
            yield from [self.node] * (taker.role == ("variable" if self.is_decorator else "class"))
        elif taker.role != "variable":
            yield from arguments_for(taker, self.node)


def taker_of(name: str, signature: ast.arguments, parameter: ast.arg, is_method: bool) -> Taker:
    if parameter in (signature.vararg, signature.kwarg):
        return Taker(name, "function")
    positional = [*signature.posonlyargs, *signature.args][is_method:]
    position = positional.index(parameter) if parameter in positional else None
    return Taker(name, "function", position, parameter.arg)


def arguments_for(taker: Taker, call: ast.Call) -> Iterator[ast.AST]:
    """What may reach a parameter, also out of `*` and `**`."""
    is_exact = taker.keyword is not None
    for position, argument in enumerate(call.args):
        if isinstance(argument, ast.Starred):
            is_exact = False
        if not is_exact or position == taker.position:
            yield argument
    yield from (
        one for one in call.keywords if taker.keyword is None or one.arg in (None, taker.keyword)
    )


def supplies_of(job: PortJob) -> Iterator[Supply]:
    for root, bindings in job.names.reaching.items():
        imports = [one for one in bindings if isinstance(one.node, ast.alias)]
        if bindings and not imports:
            continue
        paths = [import_path(job.names, one) for one in imports] or star_paths(job.names, root.id)
        chain = job.chain(root)
        node, rest = chain[-1]
        parent = job.names.parents[node]
        if decorated := class_decorated_by(job, node):
            yield from (Supply(path + r, decorated, True) for path in paths for _, r in chain)
        elif (isinstance(parent, ast.Call) and parent.func is node) or (
            isinstance(parent, ast.ClassDef) and node in parent.bases
        ):
            yield from (Supply(path + rest, parent) for path in paths)


def class_decorated_by(job: PortJob, node: ast.AST) -> ast.ClassDef | None:
    """As `A`, for `steps` in `@steps.register("a") class A`."""
    for parent in job.names.ancestors(node):
        if isinstance(parent, ast.ClassDef):
            return parent if node in parent.decorator_list else None
        if node not in (getattr(parent, "value", None), getattr(parent, "func", None)):
            break
        node = parent
    return None
