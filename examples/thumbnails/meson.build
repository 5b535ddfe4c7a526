if not gtk_dep.found()
  subdir_done()
endif

# All but main(), which the test builds under another name.
thumbnails_dep = declare_dependency(
  sources: [
    files('thumbnail-cell.c', 'thumbnail-task.c', 'thumbnail-window.c'),
    gnome.compile_resources('thumbnails-resources', 'thumbnails.gresource.xml'),
  ],
  include_directories: include_directories('.'),
  compile_args: [
    '-DGDK_VERSION_MIN_REQUIRED=GDK_VERSION_4_8',
    '-DGDK_VERSION_MAX_ALLOWED=GDK_VERSION_4_8',
  ],
  dependencies: [tpool_dep, gtk_dep],
)
thumbnails_main = files('main.c')

executable('thumbnails', thumbnails_main, dependencies: thumbnails_dep)
