have_vapi = find_program('vapigen', required: get_option('vapi')).found()

if have_vapi
  tpool_vapi = gnome.generate_vapi(api_name,
    sources: tpool_gir[0],
    packages: 'gio-2.0',
    metadata_dirs: meson.current_source_dir(),
    install: true,
  )
endif
