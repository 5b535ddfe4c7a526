#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
#
# Installs tpool from a `meson dist` tarball, removes the sources, and uses it from each language
# that the arguments name. Without the means to run one of them, the test ends as skipped.

# shellcheck source=tests/packaging/common.sh
source "$(dirname "$0")/common.sh"
prefix=$work/prefix

meson setup dist repository --auto-features=disabled
meson dist -C dist --no-tests
mkdir unpacked
tar -xf dist/meson-dist/tpool-*.tar.xz -C unpacked --strip-components=1

meson setup build unpacked --prefix="$prefix" --libdir=lib --buildtype=plain \
  -Dtests=disabled -Dexamples=disabled
meson install -C build
rm -rf build dist unpacked

export PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export LD_LIBRARY_PATH=$prefix/lib
export GI_TYPELIB_PATH=$prefix/lib/girepository-1.0
export XDG_DATA_DIRS=$prefix/share:${XDG_DATA_DIRS:-/usr/local/share:/usr/share}
PYTHONPATH=$(find "$prefix" -type d -name '*-packages')
export PYTHONPATH

[[ $(pkg-config --variable=prefix tpool-1.0) == "$prefix" ]]

read -ra flags < <(pkg-config --cflags --libs tpool-1.0)
read -ra cc <<<"${CC:-cc}"
"${cc[@]}" "$root/examples/hash-tree/hash-tree.c" -o hash-tree "${flags[@]}"
check_hash_tree ./hash-tree

status=0
for language in "$@"; do
  "$root/tests/docs/run-blocks.py" "$language" "$root"/introspection/docs/*.md || status=$?
  ((status == 0 || status == 77)) || break
done
exit $status
