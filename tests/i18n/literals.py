"""Find the sentence-like literals of a Python module, each as a template."""

import ast
import builtins
import re
from collections.abc import Iterator
from itertools import product

Pieces = tuple[str | ast.expr, ...]

_PROSE = re.compile(r"(?:^|[ (])[A-Za-z][a-z']*[,:.]? [\0'`(]?[A-Za-z\0]|\0'?[,:.]? [A-Za-z]{2,}\b")
_CODE = re.compile(r"\(\?[:<=!iPxs]|\\[bsdw]|</?[a-z]+[ >].*[<>]|^<[a-z!]|^Bearer |charset=")
_SILENT_OWNERS = {"log", "re", "re2", "parser"}
_SILENT_CALLS = {
    *("AssertionError", "NotImplementedError", "RuntimeError", "TypeError"),
    *("Counter", "Gauge", "Histogram", "Query", "Header", "Path", "Field"),
    *("startswith", "endswith", "removeprefix", "removesuffix", "split", "partition"),
}


def templates_in(source: str) -> Iterator[str]:
    for pieces in _literals(ast.parse(source)):
        text = "".join(each if isinstance(each, str) else "\0" for each in pieces)
        if _PROSE.search(text) and not _CODE.search(text):
            yield _template(pieces)


def _literals(node: ast.AST) -> Iterator[Pieces]:
    if _is_silent(node):
        return
    if not (isinstance(node, ast.expr) and _is_text(node)):
        for child in ast.iter_child_nodes(node):
            yield from _literals(child)
        return
    variants = _variants(node)
    yield from variants
    for value in {each for pieces in variants for each in pieces if not isinstance(each, str)}:
        yield from _literals(value)


def _is_silent(node: ast.AST) -> bool:
    """True of what no user reads: docstrings, logs, patterns, and text that is searched for."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Assert() | ast.Compare():
            return True
        case ast.Call(func=ast.Attribute(value=ast.Name(id=owner))) if owner in _SILENT_OWNERS:
            return True
        case ast.Call(func=ast.Attribute(attr="split", value=ast.Constant())):
            return True
        case ast.Call(func=ast.Name(id=name)):
            return name in _SILENT_CALLS
        case ast.Call(func=ast.Attribute(attr=name, value=ast.Name() | ast.Attribute())):
            return name in _SILENT_CALLS
        case ast.keyword(arg="responses"):
            return True
    return False


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr():
            return True
        case ast.BinOp(op=ast.Add()):
            return _is_text(node.left) or _is_text(node.right)
        case ast.IfExp():
            return _is_text(node.body) or _is_text(node.orelse)
    return False


def _variants(node: ast.expr) -> list[Pieces]:
    """Each whole text that an expression can be: a choice of wording gives one per choice."""
    match node:
        case ast.Constant(value=str(text)):
            return [(text,)]
        case ast.FormattedValue(conversion=-1, format_spec=None) if _is_text(node.value):
            return _variants(node.value)
        case ast.JoinedStr():
            return [sum(each, ()) for each in product(*map(_variants, node.values))]
        case ast.BinOp() if _is_text(node):
            return [
                left + right for left in _variants(node.left) for right in _variants(node.right)
            ]
        case ast.IfExp() if _is_text(node):
            return _variants(node.body) + _variants(node.orelse)
    return [(node,)]


def _template(pieces: Pieces) -> str:
    """Values side by side are one placeholder, as nothing shows where the first ends."""
    text, names, follows_value = "", set[str](), False
    for piece in pieces:
        if isinstance(piece, str):
            text += piece.replace("%", "%%")
            follows_value = follows_value and not piece
        elif not follows_value:
            if (name := _name(piece)) in names:
                name = re.sub(r"(_n)?$", rf"{len(names) + 1}\1", name, count=1)
            names.add(name)
            text += f"%({name})s"
            follows_value = True
    return text.strip()


def _name(node: ast.expr) -> str:
    """A placeholder's name. One that ends in `_n` is a figure, written the reader's way."""
    match node:
        case ast.FormattedValue(format_spec=ast.JoinedStr(values=[ast.Constant(value=str(spec))])):
            return _name(node.value) + ("_n" if re.fullmatch(r",|,?(\.\d+)?[fg]", spec) else "")
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name.strip("_").lower() or "value"
        case ast.FormattedValue(value=inner) | ast.Subscript(value=inner) | ast.BinOp(left=inner):
            return _name(inner)
        case ast.Call(func=ast.Name(id=name)) if not hasattr(builtins, name):
            return name.strip("_").lower()
        case ast.BoolOp(values=[inner, *_]) | ast.Call(args=[inner, *_]) | ast.Call(func=inner):
            return _name(inner)
    return "value"
