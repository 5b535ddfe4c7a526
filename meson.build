project('tpool', 'c',
  version: '1.1.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

api_version = '1.0'
api_name = 'tpool-' + api_version
soversion = 0

gnome = import('gnome')
cc = meson.get_compiler('c')

gio_dep = dependency('gio-2.0', version: '>= 2.74')
threads_dep = dependency('threads')
sysprof_dep = dependency('sysprof-capture-4', required: get_option('sysprof'))

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wwrite-strings',
  ),
  language: 'c',
)

# Older clang calls a variable unused when only its g_autoptr cleanup uses it.
if cc.get_id() == 'clang' and cc.version().version_compare('< 17')
  add_project_arguments('-Wno-unused-variable', language: 'c')
endif

root_inc = include_directories('.')

subdir('tpool')
subdir('introspection')

if get_option('examples').disable_auto_if(meson.is_subproject()).allowed()
  subdir('examples')
endif
if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  subdir('tests')
endif
