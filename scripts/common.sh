# What the scripts share. Source it from bash.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
builds=${SNUGBATCH_BUILDS:-$root/build}
venv=${SNUGBATCH_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/snugbatch/venv}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
jobs=$CMAKE_BUILD_PARALLEL_LEVEL
mkdir -p "$builds"
# Without cached bytecode, every test process would compile PyTorch's sources again.
unset PYTHONDONTWRITEBYTECODE

# The real corpora and manifests are optional: tests that need them skip without.
if [[ -z ${SNUGBATCH_SHARED:-} && -d $root/../shared/data ]]; then
  SNUGBATCH_SHARED=$(cd "$root/../shared" && pwd)
  export SNUGBATCH_SHARED
fi

read -r -d '' -a build_packages <"$root/scripts/packages.txt" || true # It reports the end of the file as a failure.
cpp_test_packages=("${build_packages[@]}" ccache libopenmpi-dev openmpi-bin)
python_packages=("${build_packages[@]}" ca-certificates git)

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 2
}

# Prints the comment that opens the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  exit 0
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output status=0
  output=$("$@" 2>&1) || status=$?
  ((status == 0)) || printf '%s\n' "$output" >&2
  return "$status"
}

# Runs a command while no other script of this checkout holds the lock of that name.
exclusively() (
  exec 9>"$builds/$1.lock"
  if command -v flock >/dev/null; then flock 9; fi
  "${@:2}"
)

missing_packages() {
  local package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || printf '%s ' "$package"
  done
}

root_without_asking() { ((EUID == 0)) || sudo -n true 2>/dev/null; }

install_packages() {
  local missing
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed. The build needs your system's form of: $*"
    return
  fi
  missing=$(missing_packages "$@")
  [[ -n $missing ]] || return 0
  if ! root_without_asking && ! sudo -v -p "sudo password of %u, to install ${missing% }: " 2>/dev/null; then
    fail "packages are missing, and sudo is not available; as root, run: apt-get update && apt-get install $missing"
  fi
  exclusively apt apt_install "$@"
}

apt_install() {
  local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
  read -ra missing <<<"$(missing_packages "$@")"
  ((${#missing[@]} > 0)) || return 0
  say "Installing with apt-get: ${missing[*]}"
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One unreachable third-party source fails the update, yet leaves the lists that matter.
  quietly "${apt[@]}" update || true
  quietly "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
}

# Fills the virtual environment with what pyproject.toml asks for to build and to test.
install_python_requirements() {
  install_packages "${python_packages[@]}"
  exclusively venv fill_venv
}

fill_venv() {
  if [[ ! -x $venv/bin/pip ]]; then
    say "Creating a Python environment in $venv (set SNUGBATCH_VENV for another place)"
    python3 -m venv "$venv"
  fi
  local wanted
  wanted=$("$venv/bin/python" - "$root/pyproject.toml" <<'PYTHON'
import sys
try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib
with open(sys.argv[1], "rb") as file:
    settings = tomllib.load(file)
project = settings["project"]
to_test = project["dependencies"] + project["optional-dependencies"]["test"]
print("build", *settings["build-system"]["requires"], *to_test, sep="\n")
PYTHON
  )
  [[ $wanted != "$(cat "$venv/installed.txt" 2>/dev/null)" ]] || return 0
  say "Installing into $venv (several GB, mostly PyTorch): ${wanted//$'\n'/ }"
  echo "$wanted" >"$venv/wanted.txt"
  quietly "$venv/bin/pip" install uv
  # uv is many times as fast, but does not read pip's settings for mirrors.
  quietly "$venv/bin/uv" pip install --python "$venv/bin/python" -r "$venv/wanted.txt" ||
    quietly "$venv/bin/pip" install -r "$venv/wanted.txt"
  mv "$venv/wanted.txt" "$venv/installed.txt"
}

# The CMake package of the environment's PyTorch, found without the seconds that importing it takes.
torch_cmake_folder() {
  "$venv/bin/python" -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])' |
    sed 's|$|/share/cmake/Torch|'
}

# configure NAME [OPTION...] sets up the build folder of that name. A unity build compiles the planner once a program.
configure() {
  local generator="Unix Makefiles"
  if command -v ninja >/dev/null; then generator=Ninja; fi
  # As a variable it is only a default, so a folder that exists keeps its own.
  CMAKE_GENERATOR=$generator quietly cmake -S "$root" -B "$builds/$1" \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache || true)" "${@:2}"
}

# Optimised enough for the large tests, and about twice as quick to compile as a release.
test_flags=-DCMAKE_CXX_FLAGS_TEST="-O1 -D_GLIBCXX_ASSERTIONS"
configure_tests() { configure test -DCMAKE_BUILD_TYPE=Test "$test_flags" "$@"; }
