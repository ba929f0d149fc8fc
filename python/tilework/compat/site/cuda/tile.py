"""Tilework under cuTile's name. `cuda` has no `__init__.py`, so NVIDIA's other packages in it are still found."""

import sys

import tilework.cutile

sys.modules[__name__] = tilework.cutile
sys.modules[f"{__name__}.tune"] = tilework.cutile.tune
