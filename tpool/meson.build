# One folder for each layer. Each includes only from those before it.
layers = {
  'base': {
    'headers': ['tp-enums.h', 'tp-executor-error.h', 'tp-types.h'],
    'sources': [
      'tp-block.c',
      'tp-executor-error.c',
      'tp-fork.c',
      'tp-spawn.c',
      'tp-spin.c',
      'tp-text.c',
      'tp-turn.c',
      'tp-wait-check.c',
      'tp-waiter.c',
      'tp-watch.c',
    ],
  },
  'ctl': {},
  'queue': {
    'sources': [
      'tp-work-queue-serve.c',
      'tp-work-queue.c',
    ],
  },
  'future': {
    'headers': ['tp-future.h'],
    'sources': [
      'tp-future-result.c',
      'tp-future-slab.c',
      'tp-future-times.c',
      'tp-future.c',
    ],
  },
  'core': {
    'headers': ['tp-future-control.h', 'tp-worker.h'],
    'sources': [
      'tp-core-admit.c',
      'tp-core-settings.c',
      'tp-core-shutdown.c',
      'tp-core-staff.c',
      'tp-core-stall.c',
      'tp-core-track.c',
      'tp-core-watch.c',
      'tp-core.c',
      'tp-future-cancel.c',
      'tp-future-search.c',
      'tp-future-wait.c',
      'tp-run.c',
      'tp-worker-loop.c',
      'tp-worker.c',
    ],
  },
  'delivery': {
    'headers': ['tp-future-cancellable.h'],
    'sources': [
      'tp-delivery-source.c',
      'tp-delivery.c',
      'tp-future-cancellable.c',
      'tp-home.c',
      'tp-mailbox.c',
      'tp-route.c',
    ],
  },
  'object': {
    'headers': ['tp-executor.h', 'tp-task.h'],
    'sources': [
      'tp-async-timeout.c',
      'tp-async.c',
      'tp-executor-counters.c',
      'tp-executor-properties.c',
      'tp-executor-reject.c',
      'tp-executor-shutdown.c',
      'tp-executor-submit.c',
      'tp-executor.c',
      'tp-owner.c',
      'tp-task-options.c',
      'tp-task-run.c',
      'tp-task-wrap.c',
      'tp-task.c',
    ],
  },
  'compose': {
    'headers': [
      'tp-binding.h',
      'tp-caller.h',
      'tp-chain.h',
      'tp-close.h',
      'tp-combine.h',
      'tp-dump.h',
      'tp-future-async.h',
      'tp-gtask.h',
      'tp-invoke.h',
      'tp-map.h',
      'tp-parallel-for.h',
      'tp-room.h',
      'tp-submit-task.h',
      'tp-task-group.h',
    ],
    'sources': [
      'tp-binding.c',
      'tp-caller.c',
      'tp-chain.c',
      'tp-close.c',
      'tp-combine.c',
      'tp-dump.c',
      'tp-future-async.c',
      'tp-gtask.c',
      'tp-invoke.c',
      'tp-join.c',
      'tp-launch.c',
      'tp-ledger.c',
      'tp-limiter.c',
      'tp-map.c',
      'tp-parallel-for.c',
      'tp-room.c',
      'tp-submission.c',
      'tp-submit-task.c',
      'tp-task-group-members.c',
      'tp-task-group.c',
      'tp-tie.c',
      'tp-timers.c',
    ],
  },
  'tasks': {
    'headers': ['tp-checksum-task.h', 'tp-context-task.h', 'tp-script-error.h', 'tp-script-task.h'],
    'sources': [
      'tp-checksum-task.c',
      'tp-context-task.c',
      'tp-script-child.c',
      'tp-script-error.c',
      'tp-script-task.c',
      'tp-script-wire.c',
    ],
  },
}

header_subdir = api_name / 'tpool'
header_dir = get_option('includedir') / header_subdir

tpool_headers = []
tpool_sources = []
foreach layer, parts : layers
  foreach header : parts.get('headers', [])
    tpool_headers += files(layer / header)
    install_headers(layer / header, subdir: header_subdir / layer)
  endforeach
  foreach source : parts.get('sources', [])
    tpool_sources += files(layer / source)
  endforeach
endforeach
install_headers('tpool.h', subdir: header_subdir)

version_parts = meson.project_version().split('.')
tpool_version_h = configure_file(
  input: 'tp-version.h.in',
  output: 'tp-version.h',
  configuration: {
    'VERSION': meson.project_version(),
    'MAJOR': version_parts[0],
    'MINOR': version_parts[1],
    'MICRO': version_parts[2],
  },
  install_dir: header_dir,
)

# The program of a script task's child, as a C string. A plain '?' could start a trigraph.
script_host = import('fs').read('tasks/tp-script-host.js')
script_host = script_host.replace('\\', '\\\\').replace('\n', '\\n')
script_host = script_host.replace('"', '\\"').replace('?', '\\?')
configure_file(
  output: 'tp-script-host.h',
  configuration: {'TP_SCRIPT_HOST_SOURCE': '"' + script_host + '"'},
)

tpool_enums = gnome.mkenums_simple('tp-enum-types',
  sources: files('base/tp-enums.h', 'base/tp-executor-error.h', 'tasks/tp-script-error.h'),
  header_prefix: '#include <tpool/base/tp-types.h>',
  decorator: 'TPOOL_EXPORT',
  install_header: true,
  install_dir: header_dir,
)

tpool_c_args = ['-DTPOOL_COMPILATION', '-DG_LOG_DOMAIN="Tp"']
if sysprof_dep.found()
  tpool_c_args += '-DTP_ENABLE_SYSPROF'
endif
if get_option('optimization') not in ['0', 'g']
  tpool_c_args += '-DG_DISABLE_CAST_CHECKS'
endif

# The generated source includes the headers of the enumerations by their bare names.
tpool_inc = [root_inc, include_directories('base', 'tasks')]
tpool_deps = [gio_dep, threads_dep, sysprof_dep]

libtpool = library(api_name, tpool_sources, tpool_enums,
  include_directories: tpool_inc,
  dependencies: tpool_deps,
  c_args: tpool_c_args,
  # Workers may outlive the last user of the library, so it must never be unloaded.
  link_args: cc.get_supported_link_arguments('-Wl,-Bsymbolic-functions', '-Wl,-z,nodelete'),
  gnu_symbol_visibility: 'hidden',
  version: '@0@.@1@.@2@'.format(soversion, version_parts[1], version_parts[2]),
  install: true,
)

tpool_dep = declare_dependency(
  link_with: libtpool,
  sources: tpool_enums[1],
  include_directories: root_inc,
  dependencies: gio_dep,
)
meson.override_dependency(api_name, tpool_dep)

import('pkgconfig').generate(libtpool,
  name: 'tpool',
  description: 'A thread pool for GLib programs',
  filebase: api_name,
  subdirs: api_name,
  requires: gio_dep,
)
