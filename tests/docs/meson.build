pages = files('../../README.md')
foreach page : manual_pages
  pages += files('../../introspection/docs' / page)
endforeach

blocks_env = client_env
blocks_env.prepend('GI_TYPELIB_PATH', binding_paths['GI_TYPELIB_PATH'])
blocks_env.prepend('GJS_PATH', gjs_override_path)
blocks_env.prepend('PYTHONPATH', python_override_path)
blocks_env.set('VAPIDIR', meson.project_build_root() / 'introspection' / 'vala')

foreach language : languages + 'json'
  # With -Dvapi=disabled, valac may be there and have nothing to compile against.
  if language != 'vala' or get_option('vapi').allowed()
    test('blocks-' + language, find_program('run-blocks.py'),
      args: [language, pages, tpool_sources],
      depends: [libtpool, tpool_gir, language == 'vala' ? vala_test : []],
      env: blocks_env,
      suite: 'docs',
      timeout: 600,
    )
  endif
endforeach

if gi_docgen.found()
  test('comments', gi_docgen,
    args: ['check', '--fatal-warnings', '--config', docs_config, tpool_gir[0]],
    suite: 'docs',
    timeout: 300,
  )
  test('reference', find_program('test-reference.py'),
    args: [tpool_gir[0], reference, meson.project_source_root()],
    suite: 'docs',
    timeout: 300,
  )
else
  test('reference', find_program('sh'),
    args: ['-c', 'echo "Skipped: it needs gi-docgen and -Ddocs=enabled"; exit 77'],
    suite: 'docs',
  )
endif
