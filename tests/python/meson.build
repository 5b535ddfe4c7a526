# Each of these skips itself if PyGObject is missing.
plain_env = binding_paths + {'PYTHONDONTWRITEBYTECODE': '1', 'GIO_USE_VFS': 'local'}
override_env = plain_env + {'PYTHONPATH': python_override_path}

foreach name : [
  'asyncio',
  'benchmarks',
  'cpython',
  'ctrl_c',
  'exit',
  'main_loop',
  'pool',
  'processes',
  'races',
  'soak',
  'standard',
  'stream',
  'tasks',
  'times',
  'typelib',
]
  test('python-' + name.replace('_', '-'), gi_python,
    args: ['-X', 'faulthandler', files('test_@0@.py'.format(name))],
    env: name == 'typelib' ? plain_env : override_env,
    depends: tpool_gir,
    suite: 'python',
    timeout: 300,
  )
endforeach

test('python-stubs', gi_python,
  args: files('test_stubs.py'),
  env: plain_env + {'PYTHONPATH': python_override_path + ':' + python_stubs_path},
  depends: python_stubs,
  suite: 'python',
  timeout: 300,
)

xvfb_run = find_program('xvfb-run', required: false)
if xvfb_run.found()
  test('python-search-example', xvfb_run,
    args: ['--auto-servernum', gi_python.full_path(), files('test_search_example.py')],
    env: override_env + {'GDK_BACKEND': 'x11', 'GSK_RENDERER': 'cairo', 'GTK_A11Y': 'none'},
    depends: tpool_gir,
    suite: 'python',
    timeout: 300,
  )
else
  test('python-search-example', gi_python,
    args: ['-c', 'print("Skipped: xvfb-run is not installed"); raise SystemExit(77)'],
    suite: 'python',
  )
endif
