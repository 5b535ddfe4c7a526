subdir('support')

subdir('api')
subdir('platform')
subdir('conformance')
subdir('gio')
subdir('stress')
subdir('model')
subdir('examples')
subdir('packaging')
subdir('docs')
subdir('gjs')

if have_introspection
  subdir('python')
  subdir('vala')
endif

if get_option('benchmarks')
  subdir('benchmarks')
endif
