# shellcheck shell=bash
# Functions that the scripts share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/edl

# With --help among the arguments, prints the calling script's opening comment and exits.
offer_help() {
  local argument
  for argument in "$@"; do
    if [[ $argument == -h || $argument == --help ]]; then
      sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
      exit 0
    fi
  done
}

# One job per usable core, as far as memory allows: a compiler or linter may take 1.5 GB.
job_count() {
  local jobs quota period memory_kb limit
  jobs=$(nproc)
  if read -r quota period 2>/dev/null </sys/fs/cgroup/cpu.max && [[ $quota != max ]]; then
    quota=$(((quota + period - 1) / period))
    jobs=$((quota < jobs ? quota : jobs))
  fi
  memory_kb=$(awk '$1 == "MemAvailable:" { print $2 }' /proc/meminfo)
  if read -r limit 2>/dev/null </sys/fs/cgroup/memory.max && [[ $limit != max ]]; then
    memory_kb=$((limit / 1024 < memory_kb ? limit / 1024 : memory_kb))
  fi
  jobs=$((memory_kb / 1500000 < jobs ? memory_kb / 1500000 : jobs))
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((jobs > 0 ? jobs : 1))}"
}

# configure [PRESET]
configure() {
  (cd "$root" && cmake --preset "${1:-default}" --log-level=WARNING >/dev/null)
}

# build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  configure "$preset"
  (cd "$root" && cmake --build --preset "$preset" --parallel "$(job_count)" --target "${@:-all}" >&2)
}

# Prints the Python that the package python3-venv serves.
system_python() {
  if [[ -x /usr/bin/python3 ]]; then echo /usr/bin/python3; else echo python3; fi
}

# python_environment NAME REQUIREMENTS prints the folder of a virtual environment that holds those
# requirements. It lies in the user's cache, so every checkout shares it.
python_environment() (
  set -e
  local python digest folder
  python=$(system_python)
  digest=$({ "$python" --version && cat "$2"; } | sha256sum)
  folder=$cache/$1-${digest:0:12}
  mkdir -p "$cache"
  exec 9>"$folder.lock"
  flock 9
  if [[ ! -e $folder/complete ]]; then
    echo "Installing $2 into $folder" >&2
    "$python" -m venv --clear "$folder" >&2
    "$folder/bin/pip" install --quiet --requirement "$2" >&2
    touch "$folder/complete"
  fi
  echo "$folder"
)

# conda_environment NAME PACKAGE... prints the folder, in the user's cache, that holds those packages
# of conda-forge. The status is 77 when they are not there yet, and micromamba is missing.
conda_environment() (
  set -e
  local folder=$cache/$1
  shift
  mkdir -p "$cache"
  exec 9>"$folder.lock"
  flock 9
  if [[ ! -e $folder/complete ]]; then
    command -v micromamba >/dev/null || exit 77
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      "$@" >&2
    touch "$folder/complete"
  fi
  echo "$folder"
)
