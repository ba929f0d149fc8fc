#!/bin/bash
# Installs what is missing: system packages through apt, and Python packages into .venv.
# usage: scripts/setup.sh build|test|sanitize|lint|newest-pytorch|gpu
set -euo pipefail
cd "$(dirname "$0")/.."
venv=.venv

install_system() {
  if ! command -v apt-get >/dev/null; then
    echo "Please install your system's equivalent of: $*" >&2
    exit 1
  fi
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# The C++ tests compile through the system's LLVM. Where apt has none that is new enough, they skip themselves.
install_llvm() {
  local pattern='(1[6-9]|2[0-9])' package
  if grep -qE "libLLVM(-|\.so\.)$pattern" <<<"$(/sbin/ldconfig -p)" || ! command -v apt-get >/dev/null; then return; fi
  install_system # Only fetches the lists.
  package=$(apt-cache search --names-only "^libllvm$pattern(t64)?\$" | cut -d' ' -f1 | sort | sed -n 1p)
  [ -z "$package" ] || install_system "$package"
}

# Code for AMD's GPUs is linked by ld.lld. The tests read it with LLVM's tools, or skip that where apt has none from 19 on.
install_amd_tools() {
  local pattern='(19|2[0-9])' package
  command -v ld.lld >/dev/null || install_system lld
  if compgen -c llvm-objdump- | grep -E "$pattern" >/dev/null || ! command -v apt-get >/dev/null; then return; fi
  install_system # Only fetches the lists.
  package=$(apt-cache search --names-only "^llvm-$pattern\$" | cut -d' ' -f1 | sort | sed -n 1p)
  [ -z "$package" ] || install_system "$package"
}

find_python() {
  local candidate
  for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

make_venv() {
  local python
  command -v python3 >/dev/null || install_system python3 ca-certificates
  find_python >/dev/null || install_system python3.11
  python=$(find_python) || { echo "Tilework needs Python 3.11 or later; set PYTHON to one." >&2; exit 1; }
  if ! "$python" -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
    local name
    name=python$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
    install_system "$name-dev" "$name-venv"
  fi
  "$python" -m venv "$venv"
}

# A PyTorch that is already installed saves a large download. Packages in .venv still come first.
borrow_pytorch() {
  local inner
  inner=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  "$(find_python)" -c '
import importlib.util, pathlib
if torch := importlib.util.find_spec("torch"):
    print(pathlib.Path(torch.origin).parents[1])' >"$inner/pytorch.pth"
}

# Takes dotted paths to lists of requirements in pyproject.toml.
install_listed() {
  "$venv/bin/python" -c '
import functools, sys, tomllib
project = tomllib.load(open("pyproject.toml", "rb"))
for path in sys.argv[1:]:
    print(*functools.reduce(dict.get, path.split("."), project), sep="\n")' "$@" >"$venv/requirements.txt"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$venv/requirements.txt"
}

case "${1:-}" in
  build)
    command -v "${CXX:-c++}" >/dev/null || install_system g++
    [ -x "$venv/bin/pip" ] || make_venv
    install_listed build-system.requires project.dependencies dependency-groups.build
    ;;
  test)
    echo '#include <gtest/gtest.h>' | "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1 || install_system libgtest-dev
    install_llvm
    install_amd_tools
    install_listed dependency-groups.test
    ;;
  sanitize)
    echo 'extern "C" int LLVMFuzzerTestOneInput() { return 0; }' |
      clang++ -fsanitize=address,fuzzer -x c++ - -o "$venv/sanitized" 2>/dev/null || install_system clang libclang-rt-dev
    ;;
  lint)
    install_listed dependency-groups.lint
    ;;
  newest-pytorch) # In an environment of its own, since the other tests use the oldest.
    "$venv/bin/python" -m venv "$venv/$1"
    venv=$venv/$1 install_listed project.dependencies dependency-groups.newest-pytorch
    ;;
  gpu)
    borrow_pytorch
    if nvidia-smi -L >/dev/null 2>&1; then install_listed dependency-groups.gpu; fi
    ;;
  *)
    echo "usage: $0 build|test|sanitize|lint|newest-pytorch|gpu" >&2
    exit 2
    ;;
esac
touch "$venv/has-$1"
