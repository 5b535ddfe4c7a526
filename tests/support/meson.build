test_env = environment({
  'G_DEBUG': 'gc-friendly',
  'G_SLICE': 'always-malloc',
  'GIO_USE_VFS': 'local',
  'G_TEST_SRCDIR': meson.project_source_root(),
  'G_TEST_BUILDDIR': meson.project_build_root(),
})

# It leaves the library open, so that a test can take the real one or an instrumented copy.
test_support_dep = declare_dependency(
  sources: files('test-support.c'),
  include_directories: include_directories('.'),
)
