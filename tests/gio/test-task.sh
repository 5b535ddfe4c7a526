#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
#
# Usage: test-task.sh MODULE
#
# Runs GLib's installed test of GTask with MODULE, which is built from reroute.c, preloaded.
set -euo pipefail

program=$(pkg-config --variable=prefix glib-2.0)/libexec/installed-tests/glib/task
if [[ ! -x $program ]]; then
  echo "Skipped: this test needs GLib's installed tests (Debian: libglib2.0-tests)"
  exit 77
fi

output=$(LD_PRELOAD=$1 "$program" | tee /dev/stderr)
grep -q 'Rerouted to tpool' <<<"$output"
