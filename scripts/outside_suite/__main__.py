"""Runs a script that was written for a GPU: `python -m outside_suite script.py arguments...`."""

import runpy
import sys

from outside_suite import host_device

host_device.stand_in_for_gpu(None)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
