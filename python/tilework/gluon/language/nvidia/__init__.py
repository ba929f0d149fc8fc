"""The operations of each generation of NVIDIA's GPUs."""

from tilework.gluon.language.nvidia import ampere, blackwell, hopper

__all__ = ["ampere", "blackwell", "hopper"]
