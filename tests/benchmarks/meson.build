harness = declare_dependency(
  link_with: static_library('bench-harness',
    files(
      'harness/bench.c',
      'harness/compression.c',
      'harness/main-loop.c',
      'harness/parallel-loop.c',
      'harness/pool-cases.c',
      'harness/problems.c',
      'harness/tally.c',
      'harness/walk.c',
    ),
    dependencies: gio_dep,
    pic: false,
  ),
  include_directories: include_directories('harness'),
  dependencies: [gio_dep, threads_dep],
)

# Each program's sources and dependency. One whose dependency is missing is not built, and the
# driver then names it as skipped.
programs = {
  'tpool': [['tpool/races.c', 'tpool/executor.c'], tpool_dep],
  'features': [['tpool/features.c', 'tpool/executor.c'], tpool_dep],
  'channel': ['tpool/channel.c', tpool_dep],
  'async-queue': ['peers/async-queue.c', gio_dep],
  'parallel': [['tpool/parallel.c', 'tpool/executor.c'], tpool_dep],
  'serial': ['peers/serial.c', gio_dep],
  'threads': ['peers/threads.c', gio_dep],
  'gthreadpool': ['peers/gthreadpool.c', gio_dep],
  'gtask': ['peers/gtask.c', gio_dep],
  'libuv': ['peers/libuv.c', dependency('libuv', required: false)],
  'openmp': ['peers/openmp.c', dependency('openmp', language: 'c', required: false)],
}

if add_languages('cpp', native: false, required: false)
  programs += {
    'asio': ['peers/asio.cpp', dependency('boost', version: '>= 1.66', required: false)],
    'qt': ['peers/qt.cpp', dependency('Qt5Core', required: false)],
    'tbb': ['peers/tbb.cpp', dependency('tbb', version: '>= 2021', required: false)],
  }
endif

built = []
foreach name, program : programs
  if program[1].found()
    built += executable('bench-' + name, program[0],
      dependencies: [harness, program[1]],
      # Qt's headers insist on it.
      cpp_args: name == 'qt' ? '-fPIC' : [],
    )
  endif
endforeach

javac = find_program('javac', version: '>= 14', required: false)
if javac.found()
  built += custom_target('bench-java',
    input: 'peers/Bench.java',
    output: 'Bench.class',
    command: [javac, '-d', '@OUTDIR@', '@INPUT@'],
    build_by_default: true,
  )
endif

if have_introspection
  built += tpool_gir[1]
endif

# What the driver builds, so that it need not wait for the tests.
alias_target('benchmarks', built)

test('benchmarks', find_program('run'),
  args: [
    '--quick',
    '--build-dir', meson.project_build_root(),
    '--json', meson.current_build_dir() / 'quick.json',
    '--manual', meson.current_build_dir() / 'quick.md',
  ],
  depends: built,
  suite: 'benchmarks',
  timeout: 900,
)
