# SPDX-License-Identifier: LGPL-2.1-or-later

# A sanitizer's runtime would have to be preloaded too, into a program that was built without it.
if (get_option('b_sanitize') == 'none' and get_option('default_library') != 'static'
    and not meson.is_cross_build())
  test('gio-task', find_program('test-task.sh'),
    args: shared_module('reroute', 'reroute.c',
      dependencies: [tpool_dep, cc.find_library('dl', required: false)],
    ),
    suite: 'c',
    timeout: 300,
  )
endif
