"""List the public Python API: each name, class member and function's parameters.

At a release, `python -m tests.contracts.api_surface > tests/contracts/released_api.txt`.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

import sabar

PACKAGES = ("blocks", "contracts", "sdk", "client")


def surface() -> Iterator[str]:
    root = Path(sabar.__file__).parent
    for file in sorted(file for name in PACKAGES for file in (root / name).rglob("*.py")):
        parts = file.relative_to(root.parent).with_suffix("").parts
        module = ".".join(parts).removesuffix(".__init__")
        if names := list(_names(ast.parse(file.read_text()).body)):
            yield f"{module} {' '.join(names)}"


def _names(body: list[ast.stmt], prefix: str = "") -> Iterator[str]:
    for node in body:
        match node:
            case ast.ClassDef(name) if name[0] != "_":
                yield prefix + name
                yield from _names(node.body, f"{prefix}{name}.")
            case ast.FunctionDef(name, args) | ast.AsyncFunctionDef(name, args) if name[0] != "_":
                given = [a.arg for a in args.args + args.kwonlyargs if a.arg not in ("self", "cls")]
                yield prefix + name + (f"({','.join(given)})" if given else "")
            case ast.Assign([ast.Name("__all__")], exported):
                yield from ast.literal_eval(exported)
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if name[0] != "_":
                yield prefix + name


if __name__ == "__main__":
    print("\n".join(surface()))
