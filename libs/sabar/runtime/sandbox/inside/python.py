"""Running Python in the program's process."""

import _ast
import os
import site
import sys

from . import OUT_OF_MEMORY, WORKSPACE

_NAME = "<code>"
_RETURNED = 3


def run_python(kind: str, code: str, argument: object) -> int:
    sys.stdin = os.fdopen(0, closefd=False)  # The one inherited has read ahead in the job.
    site.setquit()
    sys.argv = [_NAME]
    sys.path.append(WORKSPACE)
    # A module of its own, so that pickle and multiprocessing find what the code defines.
    module = type(sys)("__main__" if kind == "script" else "code_block")
    sys.modules[module.__name__] = module
    try:
        if kind == "script":
            _as_in_a_notebook(code, vars(module))
        else:
            exec(compile(code, _NAME, "exec"), vars(module))
            _hand_back(module.main(argument))
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.show()
    except MemoryError:
        return OUT_OF_MEMORY
    except Exception as error:
        _explain(error, code)
        return 1
    return 0


def _as_in_a_notebook(code: str, names: dict[str, object]) -> None:
    """A last line that is an expression is printed."""
    tree = compile(code, _NAME, "exec", _ast.PyCF_ONLY_AST)
    assert isinstance(tree, _ast.Module)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], _ast.Expr) else None
    exec(compile(tree, _NAME, "exec"), names)
    if isinstance(last, _ast.Expr):
        value = eval(compile(_ast.Expression(last.value), _NAME, "eval"), names)
        if value is not None:
            print(repr(value))


def _hand_back(value: object) -> None:
    import json

    text = json.dumps(value, default=_plain, ensure_ascii=False)
    if "NaN" in text or "Infinity" in text:  # JSON has neither, and pandas is full of them.
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    with open(_RETURNED, "wb") as pipe:
        pipe.write(text.encode())


def _plain(value: object) -> object:
    """Dates, decimals, sets, and the types of NumPy and pandas."""
    name = type(value).__name__
    if name in ("NAType", "NaTType"):
        return None
    if name == "Decimal":
        return float(str(value))
    if isinstance(value, set | frozenset):
        return list(value)
    if name == "DataFrame" and hasattr(value, "to_dict"):
        return value.to_dict("records")
    for method in ("isoformat", "to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"main returned a {name}, which is not JSON")


def _explain(error: Exception, code: str) -> None:
    import linecache
    import traceback

    linecache.cache[_NAME] = (len(code), None, code.splitlines(keepends=True), _NAME)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != _NAME:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
