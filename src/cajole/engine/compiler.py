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
    """A processor, in LLVM's words."""

    triple: str
    cpu: str
    features: str = ""

    def compile(self, sources: Sequence[str], *, optimise: bool) -> bytes:
        """The linked `sources` as an object file or, for a GPU, as PTX."""
        key = "\n".join([repr((self, optimise, llvm.llvm_version_info)), *sources])
        return cached(key, lambda: self._compile(sources, optimise))

    def _compile(self, sources: Sequence[str], optimise: bool) -> bytes:
        gpu = self.triple.startswith("nvptx")
        with lock:
            target = llvm.Target.from_triple(self.triple)
            machine = target.create_target_machine(self.cpu, self.features, reloc="pic", codemodel="small", jit=not gpu)
            # A context of its own, since Numba may be using the global one in another thread.
            context = llvm.create_context()
            module, *others = (llvm.parse_assembly(source, context) for source in reversed(sources))
            for other in others:
                module.link_in(other)
            module.triple, module.data_layout = self.triple, str(machine.target_data)
            options = llvm.create_pipeline_tuning_options(speed_level=2 if optimise else 0)
            options.loop_vectorization = options.slp_vectorization = False
            builder = llvm.create_pass_builder(machine, options)
            builder.getModulePassManager().run(module, builder)
            return machine.emit_assembly(module).encode() if gpu else machine.emit_object(module)


def link(object_files: Iterable[bytes]) -> llvm.ResourceTracker:
    """Load code into this process, for as long as the result lives. Its entry `"run"` is that function's address."""
    builder = llvm.JITLibraryBuilder().add_current_process().export_symbol("run")
    for code in object_files:
        builder.add_object_img(code)
    with lock:
        return builder.link(_linker(), f"kernel{next(_libraries)}")


_linker, _libraries = cache(llvm.create_lljit_compiler), itertools.count()
