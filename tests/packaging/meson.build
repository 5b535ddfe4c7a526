tools = {'CC': ' '.join(cc.cmd_array())}
languages = ['c', 'python', 'js', 'vala']
if have_introspection
  tools += {'PYTHON': have_pygobject ? gi_python.full_path() : ''}
endif

# What a program needs in order to compile and run against the build tree.
client_env = environment(tools)
client_env.prepend('PKG_CONFIG_PATH', meson.global_build_root() / 'meson-uninstalled')
client_env.prepend('LD_LIBRARY_PATH', meson.project_build_root() / 'tpool')

if get_option('default_library') == 'shared'
  test('interface', find_program('test-interface.py'),
    args: [libtpool, meson.project_source_root()],
    env: client_env,
    suite: 'packaging',
    timeout: 300,
  )
  test('layers', find_program('test-layers.py'),
    args: [libtpool.full_path() + '.p', tpool_sources],
    depends: libtpool,
    suite: 'packaging',
    timeout: 120,
  )
endif

test('portability', find_program('test-portability.py'),
  args: meson.project_source_root() / 'tpool',
  suite: 'packaging',
)

test('install', find_program('test-install.sh'),
  args: have_introspection ? languages : ['c'],
  env: tools,
  suite: 'packaging',
  timeout: 900,
)

test('subproject', find_program('test-subproject.sh'),
  env: tools,
  suite: 'packaging',
  timeout: 900,
)
