"""Where compiled kernels are kept between runs."""

import hashlib
import os
import sys
from importlib.metadata import version
from pathlib import Path

from llvmlite import binding


def use_cache(root: Path) -> Path:
    """Keep this process's kernels, and its children's, in a folder under `root`; return it.

    Numba reads the setting when it is imported, so call this first. Numba notices an edit to
    a kernel's own file but not to a file that it calls into; the folder is therefore named by
    a hash of the whole core, and of everything else that makes Numba compile again.
    """
    core = Path(__file__).resolve().parent
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    checked = os.environ.get("NUMBA_BOUNDSCHECK")
    digest = hashlib.sha256(
        repr((core, sys.version, version("numba"), processor, checked)).encode()
    )
    for source in sorted(core.rglob("*.py")):
        digest.update(source.read_bytes())
    folder = root / digest.hexdigest()[:16]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private: Numba unpickles its files
    os.environ["NUMBA_CACHE_DIR"] = str(folder)
    return folder
