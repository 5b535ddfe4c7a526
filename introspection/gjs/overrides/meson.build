# SPDX-License-Identifier: LGPL-2.1-or-later

configure_file(
  input: 'Tp.js.in',
  output: 'Tp.js',
  configuration: {
    'BODY': import('fs').read('../tpool.js').split('// #region override')[1].split('// #endregion')[0],
  },
  install_dir: get_option('datadir') / 'gjs-1.0' / 'overrides',
)
