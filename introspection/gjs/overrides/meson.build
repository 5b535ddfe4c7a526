# SPDX-License-Identifier: LGPL-2.1-or-later

configure_file(
  input: 'Tp.js.in',
  output: 'Tp.js',
  configuration: {'LAYER': gjs_layer},
  install_dir: get_option('datadir') / 'gjs-1.0' / 'overrides',
)
