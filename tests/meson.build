subdir('support')

subdir('api')
subdir('platform')
subdir('conformance')
subdir('gio')
subdir('stress')
subdir('model')
subdir('examples')
subdir('packaging')
subdir('gjs')

if have_introspection
  subdir('python')
  subdir('vala')
  subdir('docs')
endif

if get_option('benchmarks')
  subdir('benchmarks')
endif
