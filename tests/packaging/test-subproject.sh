#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
#
# Follows the manual to use tpool as a Meson subproject, where pkg-config knows of GLib alone.

# shellcheck source=tests/packaging/common.sh
source "$(dirname "$0")/common.sh"

# manual_block LANGUAGE
manual_block() {
  sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/ { /^\`\`\`/!p }" "$root/introspection/docs/packaging.md"
}

# expose_package NAME: copies its .pc file, and those of what it requires.
expose_package() {
  local required

  [[ -e pkgconfig/$1.pc ]] && return
  ln -s "$(pkg-config --variable=pcfiledir "$1")/$1.pc" pkgconfig/
  pkg-config --print-requires --print-requires-private "$1" | while read -r required _; do
    expose_package "$required"
  done
}

mkdir -p app/subprojects pkgconfig
expose_package gio-2.0
export PKG_CONFIG_LIBDIR=$work/pkgconfig PKG_CONFIG_PATH=

wrap=$(manual_block ini)
echo "${wrap/file:\/\/\/path\/to\/tpool/file://$work/repository}" >app/subprojects/tpool.wrap
manual_block meson >app/meson.build
cp "$root/examples/hash-tree/hash-tree.c" app/app.c

meson setup build app
ninja -C build
check_hash_tree build/app

# A subproject builds the library and nothing else.
meson introspect build --targets | python3 -c '
import json, sys
built = sorted(target["name"] for target in json.load(sys.stdin) if target["type"] != "custom")
assert built == ["app", "tpool-1.0"], built'
[[ -z $(find build -name '*.gir') ]]
