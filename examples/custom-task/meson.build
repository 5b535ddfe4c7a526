# SPDX-License-Identifier: LGPL-2.1-or-later

if not have_vala
  subdir_done()
endif

# GJS reaches the class through a shared library and a typelib.
custom_task_library = shared_library('lines', 'line-count-task.vala',
  dependencies: tpool_vala_dep,
  vala_gir: 'Lines-1.0.gir',
)

custom_task_path = meson.current_build_dir()
custom_task_typelib = custom_target(
  output: 'Lines-1.0.typelib',
  command: [
    find_program('g-ir-compiler'),
    '--includedir', binding_paths['GI_TYPELIB_PATH'],
    '--shared-library', 'liblines.so',
    '--output', '@OUTPUT@',
    custom_task_path / 'Lines-1.0.gir',
  ],
  depends: [custom_task_library, tpool_gir[0]],
  build_by_default: true,
)

custom_task_devenv = environment()
custom_task_devenv.prepend('GI_TYPELIB_PATH', custom_task_path)
custom_task_devenv.prepend('LD_LIBRARY_PATH', custom_task_path)
meson.add_devenv(custom_task_devenv)
