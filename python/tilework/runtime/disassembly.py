"""NVIDIA's machine code as text."""

import os
import shutil
import subprocess
import sys
import tempfile

from tilework.errors import SetupError

_IN_PACKAGES = ("nvidia/cu13/bin", "nvidia/cuda_nvdisasm/bin", "triton/backends/nvidia/bin")


def sass_of(cubin: bytes) -> str:
    packages = [os.path.join(root, each) for root in sys.path if root.endswith("-packages") for each in _IN_PACKAGES]
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    program = shutil.which("nvdisasm", path=os.pathsep.join([*os.get_exec_path(), toolkit, *packages]))
    problem = "there is no nvdisasm; install the package nvidia-cuda-nvdisasm"
    if program is not None:
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(cubin)
            file.flush()
            result = subprocess.run([program, "-c", file.name], capture_output=True, text=True)
        if result.returncode == 0:
            return result.stdout
        problem = f"{program} failed: {result.stderr.strip()}"
    error = SetupError(f"{problem} [no-disassembler]")
    error.code, error.message = "no-disassembler", problem
    raise error
