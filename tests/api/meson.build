# SPDX-License-Identifier: LGPL-2.1-or-later

# Each topic is one program, test-TOPIC.c.
api_topics = [
  'admission',
  'binding',
  'callbacks',
  'cancellation',
  'chain',
  'channel',
  'channel-async',
  'checksum',
  'combine',
  'context-task',
  'counters',
  'delivery',
  'dump',
  'fork',
  'group-cancel',
  'group-limit',
  'group-progress',
  'group-properties',
  'gtask',
  'invoke',
  'key-join',
  'key-replace',
  'lifetime',
  'map',
  'map-room',
  'mass-cancellation',
  'nested-waits',
  'ordering',
  'parallel-for',
  'parallel-invoke',
  'parallel-reduce',
  'priority',
  'properties',
  'reentrancy',
  'rejection',
  'release',
  'results',
  'room',
  'shutdown',
  'sizing',
  'spawn-failure',
  'stale-results',
  'task',
  'task-progress',
  'task-time',
  'threads',
  'timers',
  'wait-async',
  'waiting',
]

api_harness_inc = include_directories('harness')
api_harness = static_library('api-harness',
  'harness/fixture.c',
  'harness/job.c',
  'harness/logs.c',
  'harness/main.c',
  'harness/map-input.c',
  'harness/notes.c',
  'harness/pool.c',
  'harness/threads.c',
  dependencies: [tpool_dep, test_support_dep],
)
api_harness_dep = declare_dependency(
  link_whole: api_harness,
  include_directories: api_harness_inc,
  dependencies: [tpool_dep, test_support_dep.partial_dependency(includes: true, link_args: true)],
)

foreach topic : api_topics
  test('api-' + topic,
    executable('test-' + topic, 'test-@0@.c'.format(topic), dependencies: api_harness_dep),
    env: test_env,
    protocol: 'tap',
    suite: 'c',
    timeout: 600,
  )
endforeach

if sysprof_dep.found()
  test('api-sysprof',
    executable('test-sysprof', 'test-sysprof.c', tpool_enums[1],
      objects: [
        libtpool.extract_all_objects(recursive: true),
        api_harness.extract_all_objects(recursive: true),
      ],
      include_directories: [root_inc, api_harness_inc],
      dependencies: [
        gio_dep,
        threads_dep,
        sysprof_dep.partial_dependency(compile_args: true, includes: true),
        test_support_dep.partial_dependency(includes: true, link_args: true),
      ],
    ),
    env: test_env,
    protocol: 'tap',
    suite: 'c',
    timeout: 300,
  )
else
  test('api-sysprof', find_program('sh'),
    args: ['-c', 'echo "Skipped: needs -Dsysprof=enabled"; exit 77'],
    suite: 'sysprof',
  )
endif
