"""Link commands, and a back end for each linker that hands it an order."""

from importlib import import_module

from linkorder.linkers.arrangement import Backend

_MODULES = {"lld": "lld", "GNU ld": "gnu_ld", "gold": "gold", "mold": "mold"}


def backend_for(linker: str) -> Backend:
    backend: Backend = import_module(f"{__name__}.{_MODULES[linker]}").arrange
    return backend
