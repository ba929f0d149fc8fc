"""The installed library, as a CMake project meets it. tests/api tests what it does."""

import re
import shutil

import pytest
from installation import ROOT, exports_of, install, libraries_of, run, with_ptxas


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it was installed, and to a path with a space."""
    folder = tmp_path_factory.mktemp("library")
    return install(folder / "first").rename(folder / "the prefix")


def test_the_examples_build_and_run(prefix, tmp_path):
    source, build = shutil.copytree(ROOT / "examples/cpp", tmp_path / "source"), tmp_path / "build"
    run("cmake", "-G", "Ninja", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", "-DEXAMPLE_TARGETS=cpu;sm_90a")
    run("cmake", "--build", build, "-j", 1, env=with_ptxas())
    for name in "triton_source", "cpp_kernel", "ahead_of_time":
        assert run(build / name).stdout.startswith("right")
        assert not [library for library in libraries_of(build / name) if re.search("python|LLVM", library)]
    assert "libtilework" not in libraries_of(build / "ahead_of_time")
    if shutil.which("nvcc"):
        mixed = run(build / "with_cuda", check=False)
        assert (mixed.returncode, mixed.stdout) in [(0, "right\n"), (77, "this example needs a GPU\n")]

    kernels = source / "kernels.py"
    kernels.write_text(kernels.read_text().replace("shares / tl.sum(shares)", "shares"))
    run("cmake", "--build", build, "--target", "ahead_of_time", env=with_ptxas())
    assert run(build / "ahead_of_time", check=False).stdout == "wrong\n", "an edited kernel must be compiled again"


def test_only_the_c_interface_is_exported(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include/tilework").glob("*.h"))
    library = next(prefix.glob("lib*/libtilework.so"))
    assert exports_of(library) == set(re.findall(r"^TW_API .*?(tw_\w+)\(", headers, re.MULTILINE))
    assert libraries_of(library) <= {"linux-vdso", "libc", "libm", "libdl", "libpthread", "ld-linux-x86-64"}


def test_the_c_headers_are_c99(prefix):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only", f"-I{prefix}/include"]
    assert run("cc", *flags, "-x", "c", "-", input="#include <tilework/trace.h>\n").stderr == ""


def test_mistakes_of_type_are_explained_by_the_cpp_compiler(prefix):
    mistakes = {
        "tl::store(x, 1);": "stores through a pointer to const",
        "n += 0.5;": "changes the tile's type",
        "tl::range(0, n * 1.0);": "a range is made of integers",
        'tilework::Kernel("k", [](auto) {});': "cannot be `auto`",
        'tilework::Kernel("k", [] {})[1](static_cast<void*>(nullptr));': "typed pointers",
    }
    source = "#include <tilework/tilework.hpp>\nnamespace tl = tilework::language;\n"
    source += "void f(tl::Pointer<const float> x, tl::Tile<int> n) {\n" + "\n".join(mistakes) + "\n}\n"
    flags = ["-std=c++20", "-fsyntax-only", f"-I{prefix}/include"]
    report = run("c++", *flags, "-x", "c++", "-", input=source, check=False).stderr
    assert [words for words in mistakes.values() if words not in report] == []
