python_stubs = custom_target('Tp.pyi',
  input: ['Tp.pyi.in', tpool_gir[0]],
  output: 'Tp.pyi',
  command: [gi_python, files('../../make-stubs.py'), '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
  install: true,
  install_dir: python_site_dir / 'gi-stubs' / 'repository',
)
