# shellcheck shell=bash
# The checkout's Python environment.

# Usage: set_up_python [dev]
# Installs the generator into .venv, with the test and lint tools if asked, and puts it on PATH.
set_up_python() {
  local extra=${1:-} root
  root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
  local venv=$root/.venv
  # An editable install points at one checkout, so a copied or moved .venv is out of date too.
  local wanted
  wanted=$(echo "$root" && cat "$root/pyproject.toml")
  if [[ $(cat "$venv/installed$extra" 2>/dev/null) != "$wanted" ]]; then
    echo "Setting up Python in $venv" >&2
    if ! python3 -m venv "$venv"; then
      echo "error: Python 3.10 or later is needed, with its venv module (python3-venv)" >&2
      return 1
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
      --editable "$root${extra:+[$extra]}" >&2 || return
    echo "$wanted" | tee "$venv/installed" >"$venv/installed$extra"
  fi
  export PATH=$venv/bin:$PATH
}
