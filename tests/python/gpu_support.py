"""For tests of the GPU's transformations."""

from contextlib import contextmanager

import pytest


def says(compiled, text):
    return any(text in remark for remark in compiled.remarks)


def chip_of(target):
    if target != "cuda":
        return "sm_90" if target == "sm_90a" else target
    import torch

    return "sm_{}{}".format(*torch.cuda.get_device_capability())


def is_hopper(target):
    return chip_of(target) == "sm_90"


@contextmanager
def overriding(kernel, force="", disable=""):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWORK_FORCE", force)
        patch.setenv("TILEWORK_DISABLE", disable)
        kernel.clear_cache()
        try:
            yield
        finally:
            kernel.clear_cache()
