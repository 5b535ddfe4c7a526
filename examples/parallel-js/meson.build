# SPDX-License-Identifier: LGPL-2.1-or-later

parallel_js_resource = gnome.compile_resources('parallel-js', 'parallel-js.gresource.xml',
  gresource_bundle: true,
  build_by_default: true,
)

parallel_js = configure_file(input: 'launcher.js', output: 'parallel-js', copy: true)
