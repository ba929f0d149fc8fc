"""Includes point one way between the folders of src/, and only python/ knows Python."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"

# A folder may use these, and whatever they may use.
MAY_USE = {
    "support": [],
    "ir": ["support"],
    "lang": ["ir", "ptx"],
    "frontend": ["lang"],
    "analysis": ["ir"],
    "opt": ["analysis"],
    "ptx": ["ir"],
    "interp": ["ir", "ptx"],
    "check": ["interp", "analysis", "lang"],
    "measure": ["interp", "opt"],
    "gpu": ["opt"],
    "llvm": ["opt"],
    "nvidia": ["gpu", "llvm", "ptx"],
    "amd": ["gpu", "llvm"],
    "cpu": ["opt", "llvm", "ptx"],
    "sim": ["ptx"],
    "runtime": ["frontend", "check", "measure", "nvidia", "amd", "cpu", "sim"],
    "script": ["frontend"],
    "trace": ["frontend"],
    "tilework": [],  # The public headers.
    "api": ["runtime", "script", "trace", "tilework"],
    "aot": ["api"],
}
INCLUDES = {
    path.relative_to(SOURCE).as_posix(): re.findall(r'^\s*#\s*include ([<"])(.+?)[>"]', path.read_text(), re.MULTILINE)
    for path in SOURCE.rglob("*")
    if path.suffix in (".h", ".cpp", ".def", ".inc")
}


def reachable(folder):
    return {folder}.union(*map(reachable, MAY_USE[folder]))


def folder_of(path):
    return path.split("/")[0]


def test_each_folder_uses_only_those_below_it():
    assert {folder_of(path) for path in INCLUDES} <= set(MAY_USE)
    wrong = [
        f"{path} includes {name}"
        for path, includes in INCLUDES.items()
        for quote, name in includes
        if (quote == '"' or folder_of(name) in MAY_USE)
        and "/" in name
        and folder_of(name) not in reachable(folder_of(path))
    ]
    assert wrong == []


def test_headers_form_no_cycle():
    graph = {path: [name for quote, name in includes if quote == '"'] for path, includes in INCLUDES.items()}
    assert set(TopologicalSorter(graph).static_order()) >= set(INCLUDES)


def test_the_core_knows_no_python():
    names = {name for includes in INCLUDES.values() for _, name in includes}
    assert not {name for name in names if re.match("Python.h|nanobind", name)}


def test_the_launch_recipe_knows_only_the_names_of_ops_and_types():
    assert [name for quote, name in INCLUDES["gpu/recipe.h"] if quote == '"'] == ["ir/op.h", "ir/type.h"]
