# SPDX-License-Identifier: LGPL-2.1-or-later

# GJS takes only one classic script for an override, and an extension should have one file to copy.
gjs_modules = script_value_modules + files(
  'layer/options.js',
  'layer/caller.js',
  'layer/promise.js',
  'layer/call.js',
  'layer/group.js',
  'layer/limit.js',
  'layer/script.js',
  'layer/map.js',
  'tpool.js',
)

configure_file(
  input: ['tpool.js.in', gjs_modules],
  output: 'tpool.js',
  command: join_modules,
  install_dir: get_option('datadir') / api_name,
)
install_data('tpool.d.ts', install_dir: get_option('datadir') / api_name)
subdir('overrides')

# What to put on GJS_PATH in order to use the override from the build tree.
gjs_override_path = meson.current_build_dir()

gjs_devenv = environment()
gjs_devenv.prepend('GJS_PATH', gjs_override_path)
meson.add_devenv(gjs_devenv)
