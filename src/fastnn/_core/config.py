"""What this installation runs on."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from .. import __version__
from ._kernels import simd
from .threads import usable_cores


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return named[1] if named else platform.machine()


def get_include() -> str:
    """Return the folder that holds fastnn.h, for the include path of a C or Cython extension."""
    return str(Path(__file__).parents[1] / "include")


def show_config() -> None:
    """Print the instruction set in use, the CPU, the default thread count and library versions."""
    facts = {
        "fastnn": __version__,
        "instruction set": simd.current_isa(),
        "available": ", ".join(simd.available_isas()),
        "cpu": cpu_name(),
        "threads": usable_cores(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    print("\n".join(f"{name + ':':17}{value}" for name, value in facts.items()))
