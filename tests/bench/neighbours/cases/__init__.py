"""Each public coroutine in this folder is a case. It takes the stage, and may give figures."""

import inspect
import pkgutil
from importlib import import_module


def all_cases():
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return {
        name: case
        for module in modules
        for name, case in inspect.getmembers(module, inspect.iscoroutinefunction)
        if case.__module__ == module.__name__ and not name.startswith("_")
    }
