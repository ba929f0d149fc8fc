"""What the host prepares for explicit kernels."""

from tilework.gluon.nvidia import hopper

__all__ = ["hopper"]
