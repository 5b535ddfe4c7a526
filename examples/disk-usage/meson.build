# SPDX-License-Identifier: LGPL-2.1-or-later

if not gtk_dep.found()
  subdir_done()
endif

# All but main(), for the test to use too.
disk_usage_dep = declare_dependency(
  sources: [
    files('du-folder.c', 'du-walk.c', 'du-window.c'),
    gnome.compile_resources('disk-usage-resources', 'disk-usage.gresource.xml'),
  ],
  include_directories: include_directories('.'),
  dependencies: [tpool_dep, gtk_dep],
)

executable('disk-usage', 'main.c', dependencies: disk_usage_dep)
