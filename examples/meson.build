gtk_dep = dependency('gtk4', version: '>= 4.8', required: false)

subdir('disk-usage')
subdir('hash-tree')
subdir('thumbnails')

if have_introspection
  subdir('search')
  subdir('parallel-js')
  subdir('custom-task')
endif
