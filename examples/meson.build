subdir('hash-tree')
subdir('thumbnails')

if have_introspection
  subdir('search')
  subdir('parallel-js')
  subdir('custom-task')
endif
