"""LLVM: from IR to code for a target."""

import itertools
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm

from cajole.engine.cache import cached

lock = threading.RLock()
"""Held around any use of LLVM, and across a fork, so that a child never inherits a compilation half done."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()


@dataclass(frozen=True)
class Target:
    """A processor, in LLVM's words.

    Attributes:
        triple: The architecture and the operating system, such as `x86_64-pc-windows-msvc`.
        cpu: The model, such as `haswell`.
        features: Its extensions, such as `+avx2,+fma`.
    """

    triple: str
    cpu: str
    features: str = ""

    def compile(self, sources: Sequence[str], *, optimise: bool) -> bytes:
        """The linked `sources` as an object file that `link` can load or, for a GPU, as PTX."""
        key = "\n".join([repr((self, self._layout, optimise, llvm.llvm_version_info)), *sources])
        return cached(key, lambda: self._compile(sources, optimise))

    @property
    def _layout(self) -> tuple[str, str, str]:
        """The triple, the relocation model and the code model that suit this system's linker."""
        if has_jitlink(self.triple):
            return self.triple, "pic", "small"
        # RuntimeDyld overflows on the relocations of COFF, Windows's own format. It also allocates code and constants
        # apart, so in a large process they can lie further from each other than the small model's 2 GB.
        return f"{self.triple}-elf", "static", "large"

    def _compile(self, sources: Sequence[str], optimise: bool) -> bytes:
        gpu = self.triple.startswith("nvptx")
        triple, relocation, code_model = self._layout
        with lock:
            machine = llvm.Target.from_triple(triple).create_target_machine(
                self.cpu, self.features, reloc=relocation, codemodel=code_model, jit=not gpu
            )
            # A context of its own, since Numba may be using the global one in another thread.
            context = llvm.create_context()
            module, *others = (llvm.parse_assembly(source, context) for source in reversed(sources))
            for other in others:
                module.link_in(other)
            module.triple, module.data_layout = triple, str(machine.target_data)
            options = llvm.create_pipeline_tuning_options(speed_level=2 if optimise else 0)
            options.loop_vectorization = options.slp_vectorization = False
            builder = llvm.create_pass_builder(machine, options)
            builder.getModulePassManager().run(module, builder)
            return machine.emit_assembly(module).encode() if gpu else machine.emit_object(module)


def has_jitlink(triple: str) -> bool:
    """Whether llvmlite has JITLink there, which keeps an object's sections together. Windows has only RuntimeDyld."""
    return "windows" not in triple


def link(object_files: Iterable[bytes]) -> llvm.ResourceTracker:
    """Load code into this process, for as long as the result lives. Its entry `"run"` is that function's address."""
    builder = llvm.JITLibraryBuilder().add_current_process().export_symbol("run")
    for code in object_files:
        builder.add_object_img(code)
    with lock:
        return builder.link(_linker(), f"kernel{next(_library_numbers)}")


@cache
def _linker() -> llvm.LLJIT:
    return llvm.create_lljit_compiler(use_jit_link=has_jitlink(llvm.get_process_triple()))


_library_numbers = itertools.count()
