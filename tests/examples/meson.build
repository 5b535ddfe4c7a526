examples_python = find_program('python3', required: false)
examples_xvfb = find_program('xvfb-run', required: false)
examples_skipped = {}

if is_variable('hash_tree') and examples_python.found()
  test('hash-tree', examples_python,
    args: [files('test-hash-tree.py'), hash_tree, '--verbose'],
    env: {
      'G_DEBUG': 'fatal-warnings',
      'GIO_USE_VFS': 'local',
      'SANITIZED': get_option('b_sanitize') == 'none' ? '' : 'yes',
    },
    suite: 'examples',
    timeout: 600,
  )
else
  examples_skipped += {'hash-tree': 'the examples and python3'}
endif

if is_variable('thumbnails_dep') and examples_xvfb.found()
  # The example has no hooks. Its main() gets another name, and probe.c stands between it and two
  # of the functions that it calls.
  thumbnails_under_test = static_library('thumbnails-under-test', thumbnails_main,
    c_args: ['-Dmain=thumbnails_main', '-Wno-missing-prototypes'],
    dependencies: thumbnails_dep,
  )

  test('thumbnails', examples_xvfb,
    args: [
      '--auto-servernum',
      '--server-args=-screen 0 1280x1024x24 -noreset',
      executable('test-thumbnails', 'test-thumbnails.c', 'pictures.c', 'probe.c',
        link_whole: thumbnails_under_test,
        link_args: ['-Wl,--wrap=tp_executor_run_async', '-Wl,--wrap=gdk_texture_new_for_pixbuf'],
        dependencies: [
          thumbnails_dep.partial_dependency(compile_args: true),
          gtk_dep,
          test_support_dep,
          tpool_dep,
        ],
      ),
    ],
    env: test_env,
    suite: 'examples',
    timeout: 600,
  )
else
  examples_skipped += {'thumbnails': 'the examples, GTK 4.8 and xvfb-run'}
endif

if is_variable('disk_usage_dep') and examples_xvfb.found()
  test('disk-usage', examples_xvfb,
    args: [
      '--auto-servernum',
      executable('test-disk-usage', 'test-disk-usage.c',
        dependencies: [disk_usage_dep, test_support_dep],
      ),
    ],
    env: test_env,
    # Two calls of xvfb-run at once can choose the same display.
    is_parallel: false,
    suite: 'examples',
    timeout: 600,
  )
else
  examples_skipped += {'disk-usage': 'the examples, GTK 4.8 and xvfb-run'}
endif

foreach name, needs : examples_skipped
  test(name, find_program('sh'),
    args: ['-c', 'echo "Skipped: this test needs $0"; exit 77', needs],
    suite: 'examples',
  )
endforeach
