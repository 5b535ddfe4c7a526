# SPDX-License-Identifier: LGPL-2.1-or-later

api_harness = static_library('api-harness',
  'harness.c',
  'harness-job.c',
  'harness-pool.c',
  dependencies: [tpool_dep, test_support_dep],
)

api_tests = [
  'admission',
  'cancellation',
  'checksum',
  'counters',
  'delivery',
  'fork',
  'lifetime',
  'properties',
  'reentrancy',
  'rejection',
  'release',
  'results',
  'room',
  'shutdown',
  'sizing',
  'spawn-failure',
  'task',
  'threads',
  'waiting',
]

foreach name : api_tests
  test('api-' + name,
    executable(name, name + '.c',
      dependencies: [tpool_dep, test_support_dep.partial_dependency(includes: true)],
      link_with: api_harness,
    ),
    env: test_env,
    protocol: 'tap',
    suite: 'c',
    timeout: 600,
  )
endforeach
