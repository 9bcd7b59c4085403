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
