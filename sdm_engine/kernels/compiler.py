"""How every kernel is compiled."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba.extending


def kernel(function: Callable[..., Any], **flags: Any) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and keep the machine code between runs."""
    flags = {"nogil": True, "error_model": "numpy", **flags}
    try:
        compiled: Any = numba.njit(function, cache=True, **flags)
        if numba.extending.is_jitted(compiled):  # NUMBA_DISABLE_JIT leaves it as it is
            _drop_if_stale(Path(str(compiled.stats.cache_path)))
    except (RuntimeError, OSError):  # neither the plugin's folder nor the home can hold the cache
        return numba.njit(function, **flags)
    return compiled


@cache
def _drop_if_stale(folder: Path) -> None:
    """Clear the cache if any kernel's source changed: numba watches only a kernel's own file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    stamp = folder / f"{hashlib.sha256(sources).hexdigest()[:16]}.sources"
    if not stamp.exists():
        for pattern in ("*.sources", "*.nbi", "*.nbc"):
            for path in folder.glob(pattern):
                path.unlink(missing_ok=True)
        stamp.touch()


def reducing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be reordered, so that they use vector instructions."""
    return kernel(function, fastmath={"reassoc", "nsz", "contract"})
