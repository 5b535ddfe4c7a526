compose_topics = [
  'binding',
  'chain',
  'combine',
  'context-task',
  'dump',
  'group-cancel',
  'group-limit',
  'group-progress',
  'group-properties',
  'gtask',
  'invoke',
  'key-join',
  'key-replace',
  'map-room',
  'map',
  'mass-cancellation',
  'nested-waits',
  'ordering',
  'parallel-for',
  'priority',
  'reentrancy',
  'stale-results',
  'task-progress',
  'task-time',
  'timers',
  'wait-async',
]

compose_fixture = static_library('compose-fixture', 'fixture.c', 'fixture-trace.c', 'map-input.c',
  dependencies: [tpool_dep, test_support_dep],
)
compose_fixture_dep = declare_dependency(
  link_whole: compose_fixture,
  dependencies: [tpool_dep, test_support_dep.partial_dependency(includes: true, link_args: true)],
)

foreach topic : compose_topics
  test('compose-' + topic,
    executable('test-' + topic, 'test-@0@.c'.format(topic), dependencies: compose_fixture_dep),
    env: test_env,
    protocol: 'tap',
    suite: 'c',
    timeout: 300,
  )
endforeach

if sysprof_dep.found()
  test('compose-sysprof',
    executable('test-sysprof', 'test-sysprof.c', tpool_enums[1],
      objects: [
        libtpool.extract_all_objects(recursive: true),
        compose_fixture.extract_all_objects(recursive: true),
      ],
      include_directories: root_inc,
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
  test('compose-sysprof', find_program('sh'),
    args: ['-c', 'echo "Skipped: needs -Dsysprof=enabled"; exit 77'],
    suite: 'sysprof',
  )
endif
