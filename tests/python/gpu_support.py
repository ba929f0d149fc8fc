"""For tests of the GPU's transformations."""

from contextlib import contextmanager

import pytest


def says(compiled, text):
    return any(text in remark for remark in compiled.remarks)


def is_hopper(target):
    if target != "cuda":
        return target == "sm_90a"
    import torch

    return torch.cuda.get_device_capability() == (9, 0)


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
