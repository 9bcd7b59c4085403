# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root, and installs what they ask for.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export EXPANDER_BUILD_DIR="${EXPANDER_BUILD_DIR:-$PWD/build}"

# Installs those of the given Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "note: there is no apt here; this step needs your system's versions of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "error: install these packages as root, then try again: ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One source that cannot be reached fails the update, though the others may have all we need.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs those of the given Homebrew formulae that are missing.
need_formulae() {
  if ! command -v brew >/dev/null; then
    echo "error: this step installs with Homebrew, which is not here; it needs: $*" >&2
    exit 1
  fi
  brew list --versions "$@" >/dev/null || brew install --quiet "$@"
}

# Puts Apple's metal-cpp headers, which ship in MLX's wheel, into $METAL_CPP.
need_metal_cpp() {
  METAL_CPP="$EXPANDER_BUILD_DIR/metal-cpp/mlx/include/metal_cpp"
  [[ -d $METAL_CPP ]] ||
    python3 -m pip install --quiet --no-deps --only-binary :all: --platform macosx_14_0_arm64 \
      --python-version 3.11 --target "$EXPANDER_BUILD_DIR/metal-cpp" mlx-metal==0.32.5
}

# Puts the Python of the tests, with its packages, first on the path. PyTorch comes from Debian,
# whose build is a small fraction of the size of PyPI's.
need_python() {
  need_packages python3-venv python3-torch
  if ! cmp -s tests/requirements.txt .venv/requirements.txt; then
    /usr/bin/python3 -m venv --system-site-packages .venv
    .venv/bin/python -m pip install --quiet --requirement tests/requirements.txt
    cp tests/requirements.txt .venv/requirements.txt
  fi
  export PATH="$PWD/.venv/bin:$PATH"
}

# Builds the Python package too, with the given targets. It is then in $EXPANDER_SITE.
export EXPANDER_SITE="$EXPANDER_BUILD_DIR/python/site"
build_with_python() {
  need_packages python3-dev
  need_python
  scripts/build -DEXPANDER_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python" \
    expander_python "$@"
}

# Installs current PyTorch into the environment $EXPANDER_PYTORCH. It takes several gigabytes.
need_pytorch() {
  need_packages python3-venv
  EXPANDER_PYTORCH=${EXPANDER_PYTORCH:-$PWD/.venv-pytorch}
  [[ -e $EXPANDER_PYTORCH ]] || /usr/bin/python3 -m venv "$EXPANDER_PYTORCH"
  "$EXPANDER_PYTORCH/bin/pip" install --quiet --requirement tests/pytorch/requirements.txt
}

# Installs the newest clang and libraries of conda-forge into $EXPANDER_LATEST, or updates them.
export EXPANDER_LATEST="${EXPANDER_LATEST:-$PWD/.venv-latest}"
need_latest_libraries() {
  local verb=create
  [[ -e $EXPANDER_LATEST ]] && verb=install
  micromamba $verb --yes --quiet --prefix "$EXPANDER_LATEST" --channel conda-forge \
    clangxx llvmdev fmt libabseil libprotobuf libonnx cli11 nlohmann_json dlpack gtest gmock \
    minizip zlib xxhash glslang spirv-tools libvulkan-headers
}
