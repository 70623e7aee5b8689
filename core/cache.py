"""Where compiled kernels are kept between runs."""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from llvmlite import binding

_OPTIONS = ("BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")


def use_cache(root: Path) -> Path:
    """Keep this process's kernels, and its children's, in a folder under `root`; return it.

    Numba reads the setting when it is imported, so call this first. Numba notices an edit to
    a kernel's own file but not to a file that it calls into; the folder is therefore named by
    a hash of the whole core, and of everything else that makes Numba compile again.
    """
    core = Path(__file__).resolve().parent
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    options = [os.environ.get(f"NUMBA_{name}") for name in _OPTIONS]
    digest = hashlib.sha256(
        repr((core, sys.version, version("numba"), processor, options)).encode()
    )
    for source in sorted(core.rglob("*.py")):
        digest.update(source.read_bytes())
    folder = root / digest.hexdigest()[:16]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private: Numba unpickles its files
    os.environ["NUMBA_CACHE_DIR"] = str(folder)
    return folder


def seed_cache(folder: Path, seeds: Path) -> None:
    """Fill an empty `folder` from read-only `seeds`, if they were made for this code and processor.

    Numba cannot use a folder that it cannot write to, even one that lacks nothing.
    """
    seed = seeds / folder.name
    if seed.is_dir() and not any(folder.iterdir()):
        with TemporaryDirectory(dir=folder.parent) as scratch:
            copy = shutil.copytree(seed, Path(scratch) / folder.name)
            copy.chmod(0o700)
            with suppress(OSError):  # another process has filled it meanwhile
                copy.replace(folder)
