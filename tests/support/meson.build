test_env = environment({
  'G_DEBUG': 'gc-friendly',
  'G_SLICE': 'always-malloc',
  'GIO_USE_VFS': 'local',
  'G_TEST_SRCDIR': meson.project_source_root(),
  'G_TEST_BUILDDIR': meson.project_build_root(),
})

test_support_sources = files('stack-size.c', 'test-support.c')
test_support_link_args = []
if get_option('b_sanitize') == 'thread'
  test_support_sources += files('tsan-glib.c')
  test_support_link_args += '-rdynamic'
elif get_option('b_sanitize').contains('address')
  test_support_sources += files('asan-glib.c')
  test_support_link_args += '-rdynamic'
endif

# It leaves the library open, so that a test can take the real one or an instrumented copy.
test_support_dep = declare_dependency(
  sources: test_support_sources,
  include_directories: include_directories('.'),
  link_args: test_support_link_args,
)
