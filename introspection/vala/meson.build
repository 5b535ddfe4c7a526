# SPDX-License-Identifier: LGPL-2.1-or-later

have_vala = false

if not find_program('vapigen', required: get_option('vapi')).found()
  subdir_done()
endif

tpool_vapi = gnome.generate_vapi(api_name,
  sources: [tpool_gir[0], 'Tp-1.0-custom.vala'],
  packages: 'gio-2.0',
  metadata_dirs: meson.current_source_dir(),
  install: true,
)

# For the examples and tests. The warnings about the C that valac writes are not ours to fix.
have_vala = add_languages('vala', native: false, required: false)
if have_vala
  tpool_vala_dep = declare_dependency(dependencies: [tpool_dep, tpool_vapi], compile_args: '-w')
endif
