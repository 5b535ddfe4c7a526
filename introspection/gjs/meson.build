# SPDX-License-Identifier: LGPL-2.1-or-later

# The module, for programs that ship their own copy, and the override that is made from it.
install_data('tpool.js', install_dir: get_option('datadir') / api_name)
subdir('overrides')

# What to put on GJS_PATH in order to use the override from the build tree.
gjs_override_path = meson.current_build_dir()

gjs_devenv = environment()
gjs_devenv.prepend('GJS_PATH', gjs_override_path)
meson.add_devenv(gjs_devenv)
