# The directory to put on PYTHONPATH. PyGObject finds gi/overrides/ on any entry of it.
python_override_path = meson.current_source_dir()
meson.add_devenv({'PYTHONPATH': python_override_path}, method: 'prepend')

# The first python3 on PATH is often a virtual environment without PyGObject.
gi_python = find_program('python3', required: false)
have_pygobject = false
foreach name : ['python3', '/usr/bin/python3']
  candidate = find_program(name, required: false)
  if not candidate.found()
    continue
  endif

  # A bare `import gi` would also take the directory of overrides for the package.
  if run_command(candidate, '-c', 'import gi.module', check: false).returncode() == 0
    gi_python = candidate
    have_pygobject = true
    break
  endif
endforeach

python_site_dir = get_option('python.purelibdir')
if python_site_dir == ''
  python_site_dir = run_command(gi_python, files('find-site.py'), get_option('prefix'),
                                check: true).stdout().strip()
endif

install_subdir('gi',
  install_dir: python_site_dir,
  exclude_directories: ['overrides/__pycache__', 'overrides/_tp/__pycache__'],
)
summary('Python override', python_site_dir / 'gi' / 'overrides')

# Type checkers find gi-stubs/ on any entry of PYTHONPATH, or beside PyGObject's own stubs.
python_stubs_path = meson.current_build_dir()
meson.add_devenv({'PYTHONPATH': python_stubs_path}, method: 'prepend')
subdir('gi-stubs/repository')

pygobject_stub = get_option('prefix') / python_site_dir / 'gi-stubs' / 'repository' / 'GLib.pyi'
if not import('fs').exists(pygobject_stub)
  install_data('gi-stubs/__init__.pyi', 'gi-stubs/py.typed', 'gi-stubs/repository/__init__.pyi',
    install_dir: python_site_dir,
    preserve_path: true,
  )
endif
