introspection = get_option('introspection').disable_auto_if(
  meson.is_subproject(),
).require(
  get_option('default_library') != 'static',
  error_message: 'introspection needs a shared library',
).require(
  meson.can_run_host_binaries(),
  error_message: 'the scanner must be able to run what it builds',
)

gir_scanner = find_program('g-ir-scanner', required: introspection)
gir_dep = dependency('gobject-introspection-1.0', required: introspection)
have_introspection = gir_scanner.found() and gir_dep.found()

foreach option : ['vapi', 'docs']
  get_option(option).require(have_introspection, error_message: 'it needs introspection')
endforeach

if not have_introspection
  subdir_done()
endif

tpool_gir = gnome.generate_gir(libtpool,
  sources: [tpool_headers, tpool_sources, tpool_enums, tpool_version_h],
  namespace: 'Tp',
  nsversion: api_version,
  identifier_prefix: 'Tp',
  symbol_prefix: ['tp', 'tpool'],
  export_packages: api_name,
  header: 'tpool/tpool.h',
  includes: 'Gio-2.0',
  extra_args: ['-DTPOOL_COMPILATION', '--quiet', '--warn-all'],
  fatal_warnings: get_option('werror'),
  install: true,
)

# What a program needs in order to use the bindings from the build tree.
binding_paths = {
  'GI_TYPELIB_PATH': meson.current_build_dir(),
  'LD_LIBRARY_PATH': meson.project_build_root() / 'tpool',
}

subdir('python')
subdir('gjs')
subdir('vala')
subdir('docs')
