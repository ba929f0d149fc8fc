"""Source is found wherever Python keeps it and read as Python reads it, and its text never becomes code."""

import importlib
import importlib.util
import linecache
import sys
import zipfile

import numpy as np
import pytest
from language_support import compute, define
from launch_support import fails

import tilework
import tilework.language as tl

MODULE = """\
import tilework
\N{MICRO SIGN} = 3
# Größe \N{LINE SEPARATOR} ( '
@tilework.jit
def \N{LATIN SMALL LIGATURE FI}t(x, \N{OHM SIGN}=2):
    text = ""\"a
é\\
c""\"
    if x > 0:

        x = x * \\
  \N{GREEK CAPITAL LETTER OMEGA}
    return (x + \N{MICRO SIGN}) * 100 + len(text)
"""

SAVED_AS = {
    "plain": MODULE.encode(),
    "CRLF": MODULE.replace("\n", "\r\n").encode(),
    "CR": MODULE.replace("\n", "\r").encode(),
    "BOM": MODULE.encode("utf-8-sig"),
    "tabs": MODULE.replace("    ", "\t").encode(),
    "one space": MODULE.replace("    ", " ").encode(),
    "form feeds": MODULE.replace("\n\n", "\n\f\n").replace("@", "\f@").encode(),
    "no last newline": MODULE.rstrip().encode(),
    "another encoding": f"# coding: gb18030\n{MODULE}".encode("gb18030"),
}


def load(path):
    spec = importlib.util.spec_from_file_location("module", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_means_what_it_does_to_python(form, tmp_path):
    (tmp_path / "module.py").write_bytes(SAVED_AS[form])
    function = load(tmp_path / "module.py").fit
    assert compute(function, np.int32(4)) == function.fn(4) == 1104


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_given_in_place_of_a_functions_own(newline):
    function = define("@jit\ndef f(x):\n    return 0")["f"]
    function._unsafe_update_src('\ufeffdef f(x):\n    return x + len("""\u2028\n\x1c""")'.replace("\n", newline))
    assert compute(function, np.int32(4)) == 7


@pytest.mark.skipif(sys.version_info < (3, 12), reason="Python 3.12 allows these")
def test_any_quotes_and_lines_inside_an_f_string():
    function = define("""@jit\ndef f():\n    return len(f"{("ab", "}")[\n0]}{f"{1:>3}"}{{")""")["f"]
    assert compute(function) == function.fn() == 6


def test_formats_with_fields_of_their_own():
    text = "f'{1:>{2}}|{2.5:{fill}<{width}.{width - 3}f}|{fill!r:^{width}}' + '%%2000000000 %3d' % 1"
    check = f"return ({text}) == \" 1|2.50*| '*' %2000000000   1\""
    function = define(f"@jit\ndef f(fill='*', width=5):\n    {check}")["f"]
    assert compute(function) == function.fn() == 1


@pytest.mark.parametrize("decorator", ["@(\n  jit\n)", "@ (  # why\n\n(\n jit))", "@\\\njit", "# @\n@jit"])
def test_a_decorator_over_several_lines(decorator):
    assert compute(define(f"{decorator}\ndef f(x):\n    return x + 1")["f"], np.int32(4)) == 5


def test_unusual_layouts_of_source():
    scope = define(
        "class Holder:\r\n"
        "\t@jit(\r\n\t\tdebug=False,  # a comment with ( and '\r\n\t)\r\n"
        "\tdef größe(x: 'a, b', /, y: dict[int, str] = (\r\n1)) -> tuple[int, int]:\r\n"
        '\t\t"""Text\r\nat the margin."""\r\n'
        "# So is this.\r\n\r\n"
        "\t\tz: int\r\n"
        "\t\tz = x + \\\r\n y; pass; z *= 2\r\n"
        "\t\treturn z\r\n"
        "\tafter = 1"
    )
    function = scope["Holder"].größe
    assert compute(function, np.int32(4)) == 10
    assert function.src.startswith("def größe(")
    assert function.src.endswith("return z")


def test_source_is_read_at_the_definition_and_again_on_reload(tmp_path, monkeypatch):
    def write(value):
        (tmp_path / "edited.py").write_text(f"import tilework\n@tilework.jit\ndef f():\n    return {value}\n")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write(1)
    module = importlib.import_module("edited")
    before = module.f
    write(22)
    assert (compute(importlib.reload(module).f), compute(before)) == (22, 1)


def test_a_module_in_an_archive(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("zipped.py", MODULE.replace("\N{LINE SEPARATOR}", ""))
    monkeypatch.syspath_prepend(tmp_path / "archive.zip")
    assert compute(importlib.import_module("zipped").fit, np.int32(4)) == 1104


def test_a_cell_that_is_run_again_under_one_name():
    """Like a notebook, this runs one statement at a time, and registers lines that lack their ends."""
    scope = {"jit": tilework.jit}
    for step in (1, 20):
        cell = f"@jit\ndef helper(x):\n    return x + {step}\n"
        linecache.cache["<cell>"] = (len(cell), None, cell.splitlines(), "<cell>")
        exec(compile(cell, "<cell>", "exec"), scope)
        if step == 1:
            caller = define("@jit\ndef f(x):\n    return helper(x) * 2")
        caller["helper"] = scope["helper"]
        del linecache.cache["<cell>"]
        assert compute(caller["f"], np.int32(4)) == (4 + step) * 2


AWKWARD = "a\"; ret; } \\ %s %n %d 100% $0 ${1} {} */ // '`x`\n\t@g = é€"
NAMES = ["größe", "_", "tw_text0", "WARP_SZ", "vprintf", "__assertfail", "memcpy", "L0", "a", "inlined_at", "n" * 5000]


def kernel_in_file(folder, name, body):
    folder.mkdir(exist_ok=True)
    path = folder / "-o $(x) `y`; *.py"
    path.write_text(f"import tilework\nimport tilework.language as tl\n@tilework.jit\ndef {name}(ö, n):\n    {body}\n")
    return getattr(load(path), name)


@pytest.mark.parametrize("name", NAMES, ids=lambda name: name[:12])
def test_names_paths_and_messages_stay_data(target, name, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TILEWORK_DUMP_DIR", str(tmp_path / "dump"))
    body = f"tl.device_print({AWKWARD!r}, n); tl.device_assert(n > 0, {AWKWARD!r}); tl.store(ö, tl.exp(n - 7.0))"
    kernel = kernel_in_file(tmp_path / AWKWARD.replace("/", ""), name, body)
    out = np.zeros(1, np.float32)
    compiled = kernel[(1,)](out, 7, debug=True)
    assert out[0] == 1
    assert capfd.readouterr().out == f"pid (0, 0, 0) idx () {AWKWARD}: 7\n"
    assert len(list(tmp_path.iterdir())) == 2
    if target == "sm_90a":
        assert compiled.n_regs > 0
    if target != "cuda":
        with pytest.raises(tilework.Error) as caught:
            kernel[(1,)](out, 0, debug=True)
        assert AWKWARD in str(caught.value)


def test_a_zero_byte_does_not_cut_a_line_short(target, capfd):
    @tilework.jit
    def kernel(picks_the_device, n):
        tl.device_print("a\0b", n)

    kernel[(1,)](np.zeros(1), 7)
    assert capfd.readouterr().out == "pid (0, 0, 0) idx () a\\0b: 7\n"


def test_an_error_quotes_a_path_that_is_not_utf8(tmp_path):
    kernel = kernel_in_file(tmp_path / "\udcff", "kernel", "é = 'é' + missing")
    with fails("undefined-name", "é = 'é' \\+ missing\n {16}\\^{7}$"):
        kernel.warmup(tl.float32, 1)


def test_repr_names_each_variant(target):
    @tilework.jit(repr=lambda known: f"fill {known.signature['out']} {known.signature['n']} {known.constants}")
    def kernel(out, n, unused, BY: tl.constexpr):
        tl.store(out, n * BY)

    out = np.zeros(1, np.int32)
    for by in 2, 3:
        assert kernel[(1,)](out, 7, None, by).name == f"fill *i32 i32 {{'unused': None, 'BY': {by}}}"
        assert out[0] == 7 * by
    with fails("bad-option", "must give a name, not 5"):
        tilework.jit(kernel.fn, repr=lambda _: 5)[(1,)](out, 7, None, 2)
