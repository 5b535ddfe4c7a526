# SPDX-License-Identifier: LGPL-2.1-or-later

# These have the library's objects in them, for the sake of its private functions.
foreach topic : ['blocks', 'processors', 'scheduling']
  test('platform-' + topic,
    executable('test-' + topic, 'test-@0@.c'.format(topic), tpool_enums[1],
      objects: libtpool.extract_all_objects(recursive: false),
      include_directories: tpool_inc,
      dependencies: [tpool_deps, test_support_dep],
    ),
    env: test_env,
    protocol: 'tap',
    suite: 'c',
    timeout: 300,
  )
endforeach
