# Shared by the scripts: messages, and installing the system's packages and Python's.

say() { echo "gpuwhy: $*" >&2; }
fail() {
  say "$@"
  exit 2
}

has_gpu() { nvidia-smi -L >/dev/null 2>&1; }

# Arguments are command:NAME=PACKAGE or header:NAME=PACKAGE, with Debian's package names.
# What is missing is installed where that needs no password, and otherwise listed.
need_system_packages() {
  local need name missing=() as_root=()
  for need in "$@"; do
    name=${need#*:}
    case $need in
      command:*) command -v "${name%=*}" >/dev/null ;;
      header:*) echo "#if !__has_include(<${name%=*}>)"$'\n#error\n#endif' | c++ -E -x c++ - >/dev/null 2>&1 ;;
    esac || missing+=("${name#*=}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo -n)
  say "installing ${missing[*]}"
  { "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "${missing[@]}"; } >/dev/null 2>&1 ||
    fail "these are missing, and could not be installed: sudo apt-get install ${missing[*]}"
}

# Makes .venv if there is none, and gives it gpuwhy's dependencies. Arguments name extras.
need_python_packages() {
  local python=${PYTHON:-python3}
  if [ ! -x .venv/bin/python ]; then
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' || fail "Python 3.10 or later is needed."
    # Debian leaves ensurepip out; the outer pip is then borrowed.
    "$python" -m venv .venv >/dev/null 2>&1 || "$python" -m venv --clear --without-pip .venv
  fi
  .venv/bin/python scripts/lib/requirements.py "$(command -v "$python")" "$@"
}
