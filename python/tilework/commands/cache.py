"""`tilework cache`."""

import argparse
import json
import os
from typing import Any

from tilework import _core

_SCHEMA_VERSION = 1


def _describe(cache: _core.DiskCache) -> dict[str, Any]:
    sizes = cache.sizes()
    folder = os.fsdecode(cache.folder) or None
    return {"folder": folder, "entries": len(sizes), "bytes": sum(sizes), "capacity": cache.capacity}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("tilework cache", description="Shows or clears compiled code and tuning results.")
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.add_argument("part", nargs="?", choices=["code", "tuning"], help="only this; both by default")
    parser.add_argument("--json", action="store_true", help="print what is there afterwards as JSON")
    options = parser.parse_args(arguments)
    caches = {"code": _core.DiskCache.of_code(), "tuning": _core.DiskCache.of_tuning()}
    caches = {name: cache for name, cache in caches.items() if options.part in (None, name)}
    if options.action == "clear":
        for cache in caches.values():
            cache.clear()
    parts = {name: _describe(cache) for name, cache in caches.items()}
    if options.json:
        print(json.dumps({"version": _SCHEMA_VERSION} | parts))
        return
    for name, part in parts.items():
        size = f"{part['bytes'] / 2**20:.1f} of {part['capacity'] / 2**20:.0f} MB"
        print(f"{name:7}{part['entries']:6} entries, {size}, in {part['folder'] or 'no folder'}")
