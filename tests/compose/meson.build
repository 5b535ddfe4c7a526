compose_topics = [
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
  'map',
  'mass-cancellation',
  'parallel-for',
  'priority',
  'reentrancy',
  'stale-results',
  'task-progress',
  'task-time',
  'timers',
  'wait-async',
]

compose_fixture = static_library('compose-fixture', 'fixture.c', 'fixture-trace.c',
  dependencies: [tpool_dep, test_support_dep],
)
compose_fixture_dep = declare_dependency(
  link_with: compose_fixture,
  dependencies: [tpool_dep, test_support_dep.partial_dependency(includes: true)],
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
