# SPDX-License-Identifier: LGPL-2.1-or-later

gjs = find_program('gjs', required: false)
gjs_skipped = {}

# The reader is private, so this test takes the library's objects.
test('script-wire',
  executable('test-script-wire', 'test-script-wire.c',
    objects: libtpool.extract_all_objects(recursive: false),
    c_args: '-DTPOOL_COMPILATION',
    dependencies: [
      tpool_deps,
      tpool_dep.partial_dependency(includes: true, sources: true),
      test_support_dep,
    ],
  ),
  args: '--seed=R02S0123456789abcdef0123456789abcdef',
  env: test_env,
  protocol: 'tap',
  suite: 'c',
  timeout: 600,
)

if gjs.found() and platform_config.get('HAVE_UNIX_PROCESSES')
  test('script-task',
    executable('test-script-task', 'test-script-task.c', dependencies: [tpool_dep, test_support_dep]),
    env: test_env,
    protocol: 'tap',
    suite: 'c',
    timeout: 600,
  )
else
  gjs_skipped += {'script-task': 'gjs and Unix processes'}
endif

if gjs.found() and have_introspection
  # Freed memory is overwritten, so that a use of it shows. No installed override is found.
  gjs_plain = binding_paths + {
    'G_DEBUG': 'fatal-criticals',
    'G_SLICE': 'always-malloc',
    'GIO_USE_VFS': 'local',
    'GJS_PATH': '',
    'MALLOC_PERTURB_': '165',
    'XDG_DATA_DIRS': meson.current_build_dir(),
  }
  gjs_override = gjs_plain + {'GJS_PATH': gjs_override_path}
  gjs_module = gjs_plain + {'TPOOL_MODULE': 'file://' + gjs_override_path / 'tpool.js'}

  gjs_tests = [
    ['plain', 'plain', gjs_plain],
    ['misuse', 'misuse', gjs_plain + {'G_DEBUG': ''}],
    # A child logs what a callback throws as a critical, which must not abort it.
    ['script', 'script', gjs_override + {'G_DEBUG': ''}],
    ['child', 'child', gjs_override],
    ['collector', 'collector', gjs_override],
    ['nesting', 'nesting', gjs_override],
    ['soak', 'soak', gjs_override + {'G_DEBUG': 'fatal-warnings'}],
    ['types', 'types', gjs_override],
  ]
  foreach name : ['limit', 'group', 'map', 'stream', 'values']
    gjs_tests += [[name, name, gjs_override], [name + '-module', name, gjs_module]]
  endforeach

  gjs_depends = [libtpool, tpool_gir[1]]
  if is_variable('custom_task_typelib')
    gjs_depends += custom_task_typelib
    gjs_tests += [['examples', 'examples', gjs_override + {
      'GI_TYPELIB_PATH': binding_paths['GI_TYPELIB_PATH'] + ':' + custom_task_path,
      'LD_LIBRARY_PATH': binding_paths['LD_LIBRARY_PATH'] + ':' + custom_task_path,
    }]]
  else
    gjs_skipped += {'gjs-examples': 'the examples and Vala'}
  endif

  gjs_xvfb = find_program('xvfb-run', required: false)
  gjs_has_gtk = run_command(gjs, '-c', 'imports.gi.versions.Gdk = "4.0"; imports.gi.Gdk',
    check: false,
  ).returncode() == 0
  if is_variable('parallel_js_resource') and gjs_xvfb.found() and gjs_has_gtk
    test('gjs-painter', gjs_xvfb,
      args: ['--auto-servernum', gjs.full_path(), '-m', files('test-painter.js')],
      env: binding_paths + {
        'G_DEBUG': 'fatal-criticals',
        'GJS_PATH': gjs_override_path,
        'GSK_RENDERER': 'cairo',
        'GTK_A11Y': 'none',
        'PAINTER_RESOURCE': parallel_js_resource[0].full_path(),
      },
      depends: [gjs_depends, parallel_js_resource],
      protocol: 'tap',
      suite: 'gjs',
      timeout: 600,
    )
  else
    gjs_skipped += {'gjs-painter': 'the examples, the typelib of GTK 4 and xvfb-run'}
  endif

  foreach entry : gjs_tests
    test('gjs-' + entry[0], gjs,
      args: ['-m', files('test-@0@.js'.format(entry[1]))],
      env: entry[2],
      depends: gjs_depends,
      protocol: 'tap',
      suite: 'gjs',
      timeout: 600,
    )
  endforeach
else
  gjs_skipped += {'gjs': 'gjs and introspection'}
endif

foreach name, needs : gjs_skipped
  test(name, find_program('sh'),
    args: ['-c', 'echo "Skipped: this test needs $0"; exit 77', needs],
    suite: 'gjs',
  )
endforeach
