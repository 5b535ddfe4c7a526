# A copy of the library in which the racy points call back into the test.
stress = executable('stress',
  'stress.c', 'stress-actor.c', 'stress-fork.c', 'stress-payload.c', 'stress-stream.c',
  tpool_sources, tpool_enums,
  include_directories: tpool_inc,
  dependencies: [tpool_deps, test_support_dep],
  c_args: [tpool_c_args, '-DTP_ENABLE_RACE_POINTS'],
)
test('stress', stress,
  args: ['--lives', get_option('b_sanitize') == 'none' and not meson.is_cross_build() ? '1000' : '300'],
  env: test_env,
  suite: 'c',
  timeout: 900,
)

# Not in the suite that the sanitizers run, as they change what is resident.
test('scale', executable('scale', 'scale.c', dependencies: [tpool_dep, test_support_dep]),
  env: test_env,
  suite: 'scale',
  timeout: 900,
)
