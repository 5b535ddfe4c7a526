# It has the library's objects in it, for the sake of settle.c.
conformance = executable('conformance',
  'conformance.c', 'job.c', 'pool.c', 'settle.c', tpool_enums[1],
  objects: libtpool.extract_all_objects(recursive: false),
  include_directories: tpool_inc,
  dependencies: [tpool_deps, test_support_dep],
  c_args: '-DTPOOL_COMPILATION',
)

conformance_java = find_program('java', required: false)
conformance_javac = find_program('javac', version: '>= 11', required: false)
conformance_args = []
conformance_classes = []

if conformance_java.found() and conformance_javac.found()
  conformance_classes = custom_target('conformance-classes',
    input: ['Differences.java', 'Job.java', 'Observer.java', 'Pool.java', 'Scenario.java'],
    output: 'Scenario.class',
    command: [conformance_javac, '-Xlint:all', '-d', '@OUTDIR@', '@INPUT@'],
    build_by_default: true,
  )
  conformance_args = [
    '--java', conformance_java.full_path(),
    '--class-path', meson.current_build_dir(),
  ]
endif

test('conformance', conformance,
  args: conformance_args,
  depends: conformance_classes,
  env: test_env,
  suite: 'conformance',
  timeout: 900,
)
