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

# The recorder is in libsysprof-4, apart from the capture library that tpool uses.
recorder_dep = dependency('sysprof-4', required: false)
if sysprof_dep.found() and recorder_dep.found()
  test('platform-capture',
    executable('test-capture', 'test-capture.c',
      dependencies: [tpool_dep, test_support_dep, recorder_dep.as_system(), sysprof_dep],
    ),
    env: test_env,
    protocol: 'tap',
    suite: 'sysprof',
    timeout: 300,
  )
else
  test('platform-capture', find_program('sh'),
    args: ['-c', 'echo "Skipped: needs -Dsysprof=enabled and libsysprof-4"; exit 77'],
    suite: 'sysprof',
  )
endif
