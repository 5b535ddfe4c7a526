# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
#
# What the tests that build tpool outside the checkout share. Source it.
#
# It moves to a temporary folder, where "repository" is a Git repository of the sources as they are
# now. So uncommitted changes are tested too, and the checkout need not be a repository itself.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

for tool in git meson ninja pkg-config sha256sum xz; do
  if ! command -v $tool >/dev/null; then
    echo "Skipped: $tool is missing"
    exit 77
  fi
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Nothing may be found in the build tree, nor in the user's settings for Git.
unset "${!GIT_@}" DESTDIR GI_TYPELIB_PATH GJS_PATH LD_LIBRARY_PATH PYTHONPATH
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1

mkdir repository
cp -R "$root"/{.ci,.gitignore,COPYING,README.md,meson.build,meson_options.txt} \
  "$root"/{examples,introspection,tests,tpool} repository
git -C repository init --quiet --initial-branch=main
git -C repository add --all
git -C repository -c user.name=test -c user.email=test@localhost commit --quiet --message=Sources

# check_hash_tree PROGRAM
check_hash_tree() {
  "$1" repository/tpool | sort >actual
  find repository/tpool -type f -exec sha256sum {} + | sort | diff - actual
}
