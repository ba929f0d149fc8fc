"""The CUDA back end, against NVIDIA's header and a stand-in for the driver that is compiled from it."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
DECLARATIONS = HERE.parents[1] / "src/nvidia/driver_api.h"


@pytest.fixture(scope="module")
def compile_with_cuda_header():
    folders = [Path("/usr/local/cuda/include")]
    if triton := importlib.util.find_spec("triton"):
        folders.append(Path(triton.origin).parent / "backends/nvidia/include")
    folders = [folder for folder in folders if (folder / "cuda.h").exists()]
    if not folders:
        pytest.skip("needs cuda.h")
    return lambda *words: subprocess.run([os.environ.get("CXX", "c++"), f"-I{folders[0]}", *words], check=True)


def test_our_declarations_match_the_header(compile_with_cuda_header, tmp_path):
    text = DECLARATIONS.read_text()
    constants = re.findall(r"inline constexpr int (\w+) = \d+; +// (\w+)", text)
    assert len(constants) == text.count("inline constexpr int")
    source = tmp_path / "check.cpp"
    source.write_text(
        f"""
        #include <cuda.h>
        #include <type_traits>
        #include "{DECLARATIONS}"
        using namespace tilework::nvidia::cuda;
        template <class A, class B> constexpr bool alike() {{
          if constexpr (std::is_pointer_v<A> != std::is_pointer_v<B> || sizeof(A) != sizeof(B)) return false;
          else if constexpr (requires {{ sizeof(std::remove_pointer_t<A>) + sizeof(std::remove_pointer_t<B>); }})
            return sizeof(std::remove_pointer_t<A>) == sizeof(std::remove_pointer_t<B>);
          else return true;
        }}
        template <class... A, class... B> constexpr bool alike(Result (*)(A...), CUresult (*)(B...)) {{
          return (alike<A, B>() && ...);
        }}
        #define CHECK(name, symbol, parameters) static_assert(alike(Api().name, decltype(&symbol)()));
        TW_CUDA_FUNCTIONS(CHECK)
        """
        + "".join(f"static_assert({ours} == int({theirs}));\n" for ours, theirs in constants)
    )
    compile_with_cuda_header("-std=c++20", "-fsyntax-only", source)


@pytest.mark.parametrize("tests", ["scenarios.py", "checking.py"])
def test_launches_on_a_mock_driver(compile_with_cuda_header, tmp_path, tests):
    """In a process of its own, since a process loads one driver."""
    library = tmp_path / "libcuda.so"
    compile_with_cuda_header("-x", "c", "-shared", "-fPIC", HERE / "mock_cuda/driver.c", "-o", library)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", HERE / "mock_cuda" / tests]
    result = subprocess.run(
        command, env=os.environ | {"TILEWORK_LIBCUDA": str(library)}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_missing_driver_is_named(tmp_path):
    script = "from scenarios import *; put[(1,)](OnGpu(np.zeros(1)), 0)"
    settings = {
        "TILEWORK_LIBCUDA": str(tmp_path / "absent.so"),
        "PYTHONPATH": os.pathsep.join(map(str, [HERE, HERE / "mock_cuda", HERE.parents[1] / "python"])),
    }
    errors = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True).stderr
    assert "SetupError" in errors and "[no-driver]" in errors and str(tmp_path / "absent.so") in errors
