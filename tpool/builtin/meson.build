join_modules = [find_program('join-modules.py'), '@OUTPUT@', '@INPUT@']

# The JavaScript layer has these too.
script_value_modules = files('tp-script-encode.js', 'tp-script-decode.js')

configure_file(
  input: [
    'tp-script-host.h.in',
    script_value_modules,
    'tp-script-host-io.js',
    'tp-script-host-uncaught.js',
    'tp-script-host.js',
  ],
  output: 'tp-script-host.h',
  command: join_modules,
)
