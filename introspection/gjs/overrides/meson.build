# SPDX-License-Identifier: LGPL-2.1-or-later

configure_file(
  input: ['Tp.js.in', gjs_modules],
  output: 'Tp.js',
  command: join_modules,
  install_dir: get_option('datadir') / 'gjs-1.0' / 'overrides',
)
