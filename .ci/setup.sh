# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
#
# The set-up that tests/run, examples/run and the scripts in this folder share. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)

# missing_packages GROUP...
missing_packages() {
  local group package probe

  while read -r group package probe; do
    if [[ -n $group && " $* " == *" $group "* ]] && ! eval "$probe" </dev/null &>/dev/null; then
      echo "$package"
    fi
  done <"$root/.ci/packages.txt"
}

# apt_install PACKAGE...
apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300)

  if ((EUID != 0)); then
    command -v sudo >/dev/null || return
    apt=(sudo "${apt[@]}")
  fi

  echo "Installing: $*"
  # One broken source fails the update, but need not keep the packages from installing.
  "${apt[@]}" update || true
  "${apt[@]}" install --no-install-recommends "$@"
}

# install_packages GROUP...
#
# Installs what is missing or, where it cannot, names it. That is an error only if nothing can be
# built, since a test whose tool is missing is skipped.
install_packages() {
  local missing

  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0

  if command -v apt-get >/dev/null; then
    apt_install "${missing[@]}" && return
    echo "Could not install what is missing. As root, run: apt-get install ${missing[*]}"
  else
    echo "Missing, by the names of Debian's packages: ${missing[*]}"
  fi

  [[ -z $(missing_packages build) ]]
} >&2

# configure BUILD_DIR [MESON_OPTION...]
#
# An existing folder is configured again, so that it finds the tools installed since.
configure() {
  local build=$1 again=()
  shift

  [[ -f $build/build.ninja ]] && again=(--reconfigure)
  meson setup "${again[@]}" "$@" "$build" "$root"
}

# skip REASON
skip() {
  echo "Skipped: $1"
  exit 77
}

# need PROGRAM...
need() {
  local program

  for program; do
    command -v "$program" >/dev/null || skip "$program is not installed"
  done
}
