"""Triton's folders of files by key. Tilework's own cache is apart from them; Inductor reads cubins from these."""

import os
import tempfile
from importlib import import_module
from pathlib import Path

import tilework
from tilework import _core
from tilework.compat import knobs

__all__ = ["CacheManager", "FileCacheManager", "get_cache_manager", "knobs", "triton_key"]


def triton_key() -> str:
    """Changes whenever the compiler does."""
    built = os.stat(_core.__file__)
    return f"tilework-{tilework.__version__}-{built.st_size}-{built.st_mtime_ns}"


class FileCacheManager:
    """The folder for one key, under `knobs.cache.dir`."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.cache_dir = os.path.join(knobs.cache.dir, key)
        os.makedirs(self.cache_dir, exist_ok=True)

    def has_file(self, filename: str) -> bool:
        return Path(self.cache_dir, filename).exists()

    def get_file(self, filename: str) -> str | None:
        return os.path.join(self.cache_dir, filename) if self.has_file(filename) else None

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        """Other processes see all of the file or none of it."""
        path = os.path.join(self.cache_dir, filename)
        with tempfile.TemporaryDirectory(dir=self.cache_dir) as folder:
            Path(folder, filename).write_bytes(data if isinstance(data, bytes) else str(data).encode())
            Path(folder, filename).replace(path)
        return path


CacheManager = FileCacheManager


def get_cache_manager(key: str) -> FileCacheManager:
    """Of the class that `TRITON_CACHE_MANAGER` names as "module:class", if it is set."""
    module, _, name = os.environ.get("TRITON_CACHE_MANAGER", "").partition(":")
    manager: type[FileCacheManager] = getattr(import_module(module), name) if module else FileCacheManager
    return manager(key)
