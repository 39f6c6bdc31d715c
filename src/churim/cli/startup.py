"""A short command is mostly imports and the interpreter's exit. The command owns its process, so it can trim both."""

import atexit
import gc
import os
import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

_ALLOCATIONS_A_COLLECTION = 100_000


def quicken() -> None:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # the executor already keeps every core busy
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)  # so that vocabularies and classes are not freed one by one
    # LanceDB takes a few models from it, and its __init__ spends half of LanceDB's import on a REST client.
    _defer_init("lance_namespace_urllib3_client")


def _defer_init(package: str) -> None:
    """Its submodules import as usual, and its `__init__` runs when one of its own names is asked for."""
    if package in sys.modules or not (spec := find_spec(package)) or not (loader := spec.loader):
        return
    module = sys.modules[package] = module_from_spec(spec)

    def initialised(name: str) -> Any:
        if name.startswith("_"):  # what `inspect` and the like ask of every module
            raise AttributeError(name)
        del vars(module)["__getattr__"]
        loader.exec_module(module)
        return getattr(module, name)

    vars(module)["__getattr__"] = initialised
