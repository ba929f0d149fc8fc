"""The HIP back end, against AMD's header, which Triton carries, and a stand-in for the runtime compiled from it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
DECLARATIONS = HERE.parents[1] / "src/amd/hip_api.h"


@pytest.fixture(scope="module")
def compile_with_hip_header():
    folder = Path(pytest.importorskip("triton").__file__).parent / "backends/amd/include"
    command = [os.environ.get("CXX", "c++"), "-D__HIP_PLATFORM_AMD__", "-isystem", folder]
    return lambda *words: subprocess.run([*command, *words], check=True)


def test_our_declarations_match_the_header(compile_with_hip_header, tmp_path):
    text = DECLARATIONS.read_text()
    constants = re.findall(r"inline constexpr int (\w+) = \d+; +// (\w+)", text)
    assert len(constants) == text.count("inline constexpr int")
    source = tmp_path / "check.cpp"
    source.write_text(
        f"""
        #include <hip/hip_runtime_api.h>
        #include <type_traits>
        #include "{DECLARATIONS}"
        using namespace tilework::amd::hip;
        template <class A, class B> constexpr bool alike() {{
          if constexpr (std::is_pointer_v<A> != std::is_pointer_v<B> || sizeof(A) != sizeof(B)) return false;
          else if constexpr (requires {{ sizeof(std::remove_pointer_t<A>) + sizeof(std::remove_pointer_t<B>); }})
            return sizeof(std::remove_pointer_t<A>) == sizeof(std::remove_pointer_t<B>);
          else return true;
        }}
        template <class... A, class... B> constexpr bool alike(Result (*)(A...), hipError_t (*)(B...)) {{
          return (alike<A, B>() && ...);
        }}
        #define CHECK(name, symbol, parameters) static_assert(alike(Api().name, decltype(&symbol)()));
        TW_HIP_FUNCTIONS(CHECK)
        static_assert(offsetof(Properties, name) == offsetof(hipDeviceProp_t, name));
        static_assert(offsetof(Properties, architecture) == offsetof(hipDeviceProp_t, gcnArchName));
        """
        + "".join(f"static_assert({ours} == int({theirs}));\n" for ours, theirs in constants)
    )
    compile_with_hip_header("-std=c++20", "-fsyntax-only", "-D__HIP_DISABLE_CPP_FUNCTIONS__", source)


def test_launches_on_a_mock_runtime(compile_with_hip_header, tmp_path):
    """In a process of its own, since a process loads one runtime."""
    library = tmp_path / "libamdhip64.so"
    compile_with_hip_header("-x", "c", "-shared", "-fPIC", HERE / "mock_hip/runtime.c", "-o", library)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", HERE / "mock_hip/hip_scenarios.py"]
    result = subprocess.run(command, env=os.environ | {"MOCK_HIP": str(library)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_missing_runtime_is_named(tmp_path):
    script = "from tilework import _core; assert _core.hip_device_count() == 0; _core.hip_architecture(0)"
    settings = {"TILEWORK_LIBHIP": str(tmp_path / "absent.so"), "PYTHONPATH": str(HERE.parents[1] / "python")}
    errors = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True).stderr
    assert "SetupError" in errors and "[no-driver]" in errors and str(tmp_path / "absent.so") in errors
