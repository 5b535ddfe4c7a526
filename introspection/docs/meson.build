# In the order of the index.
manual_pages = [
  'getting-started.md',
  'choosing.md',
  'admission.md',
  'sizing.md',
  'threads.md',
  'tasks.md',
  'parallel.md',
  'channels.md',
  'recipes.md',
  'python.md',
  'javascript.md',
  'vala.md',
  'migrating.md',
  'java.md',
  'guarantees.md',
  'performance.md',
  'packaging.md',
  'architecture.md',
  'changelog.md',
]
manual_images = ['admission.svg', 'disk-usage.png', 'performance.svg', 'states.svg', 'thumbnails.png']

gi_docgen = find_program('gi-docgen', required: get_option('docs'))
if not gi_docgen.found()
  subdir_done()
endif

docs_config = configure_file(
  input: 'tpool.toml.in',
  output: 'tpool.toml',
  configuration: {
    'VERSION': meson.project_version(),
    'PAGES': '", "'.join(manual_pages),
    'IMAGES': '", "'.join(manual_images),
  },
)

sed = find_program('sed')
linked_pages = []
foreach page : manual_pages
  linked_pages += custom_target(
    input: page,
    output: page,
    command: [sed, '-E', '-f', files('links.sed'), '@INPUT@'],
    capture: true,
  )
endforeach

reference = custom_target('docs',
  input: [docs_config, tpool_gir[0]],
  output: api_name,
  command: [
    gi_docgen, 'generate', '--quiet', '--no-namespace-dir',
    get_option('werror') ? ['--fatal-warnings'] : [],
    '--config=@INPUT0@',
    '--content-dir=@OUTDIR@',
    '--content-dir=@CURRENT_SOURCE_DIR@',
    '--output-dir=@OUTPUT@',
    '@INPUT1@',
  ],
  depends: linked_pages,
  depend_files: [manual_images, 'urlmap.js'],
  install: true,
  install_dir: get_option('datadir') / 'doc',
)
