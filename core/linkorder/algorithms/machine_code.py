"""Compiles a kernel with Numba, once for each user, and loads the result with llvmlite alone.

Numba's own cache takes longer to open than lld takes to sort, and misses changes to steps in
other files.
"""

import ctypes
import hashlib
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite  # type: ignore[import-untyped]
from llvmlite import binding as llvm

from linkorder.support.files import cache_folder, write_atomically

Shape = str | tuple[type, tuple["Shape", ...]]
"""A value's type: a `struct` format, after `*` for a table, or a tuple's class and items."""

Overload = tuple[Callable[..., Any], Callable[..., Any]]
"""A function that kernels call, and what picks its code from its arguments' Numba types."""

_ENTRY = "kernel"
_DIGEST_SIZE = hashlib.sha256().digest_size
# With no reference counts and no exceptions, the code needs nothing from Numba or Python.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy"}
_FROM_LIBM = {"pow", "exp", "exp2", "log", "log2", "memcpy", "memmove", "memset"}
_registered: set[Callable[..., Any]] = set()


class Loaded(NamedTuple):
    call: Callable[[bytes], None]
    """Takes the kernel's arguments, packed as a C struct."""
    engine: Any
    """Owns the code."""


@cache
def load(kernel: Callable[..., None], shape: Shape, overloads: tuple[Overload, ...]) -> Loaded:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    path = cache_folder() / f"{kernel.__name__.strip('_')}-{_key(kernel, shape)}.o"
    code = _read(path)
    if code is None:
        code = _compile(kernel, shape, overloads, machine)
        with suppress(OSError):  # With nowhere to write, every process compiles.
            write_atomically(path, code + hashlib.sha256(code).digest())
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
    return Loaded(prototype(engine.get_function_address(_ENTRY)), engine)


def _key(kernel: Callable[..., None], shape: Shape) -> str:
    """Covers the steps too, which lie beside the kernel or the tuples that it is given."""
    digest = hashlib.sha256(repr((llvmlite.__version__, llvm.get_default_triple(), shape)).encode())
    for module in sorted({__name__, kernel.__module__, *_modules(shape)} - {"builtins"}):
        digest.update(Path(str(sys.modules[module].__file__)).read_bytes())
    return digest.hexdigest()[:32]


def _modules(shape: Shape) -> Iterable[str]:
    if not isinstance(shape, str):
        yield shape[0].__module__
        for item in shape[1]:
            yield from _modules(item)


def _read(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    with suppress(OSError):
        data = path.read_bytes()
        if hashlib.sha256(data[:-_DIGEST_SIZE]).digest() == data[-_DIGEST_SIZE:]:
            return data[:-_DIGEST_SIZE]
    return None


def _compile(
    kernel: Callable[..., None], shape: Shape, overloads: Iterable[Overload], machine: Any
) -> bytes:
    from numba import cfunc, types
    from numba.extending import overload

    for function, pick_code in [*overloads, (kernel, lambda *_: kernel)]:
        if function not in _registered:
            _registered.add(function)
            overload(function, strict=False, jit_options=_OPTIONS)(pick_code)

    def entry(arguments: Any) -> None:
        kernel(*arguments[0])

    compiled = cfunc(types.void(_numba_type(shape, by_pointer=True)), **_OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = _ENTRY
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name != _ENTRY:
            symbol.linkage = "internal"
    # Seeing the whole program, LLVM drops the code that would report an exception.
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    needed = {f.name for f in module.functions if f.is_declaration and f.name[:5] != "llvm."}
    if needed - _FROM_LIBM:
        raise TypeError(f"{kernel.__name__} may raise or allocate: it needs {sorted(needed)}")
    return bytes(machine.emit_object(module))


def _numba_type(shape: Shape, *, by_pointer: bool = False) -> Any:
    import numpy as np

    numba: Any = import_module("numba")  # Its type constructors have no annotations.
    if isinstance(shape, str):
        by_pointer, kind = shape.startswith("*"), numba.from_dtype(np.dtype(shape.lstrip("*")))
    else:
        kind = numba.types.BaseTuple.from_types(list(map(_numba_type, shape[1])), shape[0])
    return numba.types.CPointer(kind) if by_pointer else kind
