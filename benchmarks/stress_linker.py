"""Link 3,000 kernels beside a 3 GB array: `python benchmarks/stress_linker.py [--without-jitlink]`.

A linker that lets code and constants drift over 2 GB apart aborts the process. `--without-jitlink` links as on Windows.
"""

import ctypes
import sys
import time

import numpy as np

from cajole.engine import compiler, cpu

LINKS = 3_000
ARRAY_BYTES = 3 << 30
PAGES_OF_CODE = 5


def main() -> None:
    if "--without-jitlink" in sys.argv:
        compiler.has_jitlink = lambda triple: False
    # As in a real round, the code is larger than its constants. So the constants fit in gaps of the address space on
    # one side of the array, while the code must go to the other.
    additions = 1024 * PAGES_OF_CODE
    steps = "\n".join(f"%x{step + 1} = fadd double %x{step}, 1.25" for step in range(additions))
    source = f"define double @run(double %x0) nounwind {{\n{steps}\nret double %x{additions}\n}}"
    code = cpu.host().compile([source], optimise=True)
    array = np.ones(ARRAY_BYTES, np.uint8)
    started = time.perf_counter()
    libraries = [compiler.link([code]) for _ in range(LINKS)]
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
    if any(signature(library["run"])(0.0) != 1.25 * additions for library in libraries):
        sys.exit("a kernel read the wrong constant")
    print(f"{LINKS:,} links survived beside {array.nbytes >> 30} GB, in {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
