subdir('platform')

tpool_headers = files(
  'tp-bindings.h',
  'tp-channel.h',
  'tp-checksum-task.h',
  'tp-context-task.h',
  'tp-enums.h',
  'tp-executor.h',
  'tp-future.h',
  'tp-map.h',
  'tp-script-task.h',
  'tp-task-group.h',
  'tp-task.h',
  'tp-types.h',
  'tp-worker.h',
)

tpool_sources = files(
  'util/tp-block.c',
  'util/tp-callout.c',
  'util/tp-util.c',
  'util/tp-wait.c',

  'platform/tp-fork.c',
  'platform/tp-process.c',
  'platform/tp-system.c',
  'platform/tp-thread.c',

  'queue/tp-work-queue-serve.c',
  'queue/tp-work-queue.c',

  'future/tp-combine.c',
  'future/tp-future-result.c',
  'future/tp-future-states.c',
  'future/tp-future-values.c',
  'future/tp-future-wait.c',
  'future/tp-future.c',
  'future/tp-wait-graph.c',
  'future/tp-wait-lending.c',
  'future/tp-wait-search.c',

  'executor/tp-close.c',
  'executor/tp-describe.c',
  'executor/tp-counters.c',
  'executor/tp-executor-hooks.c',
  'executor/tp-executor-properties.c',
  'executor/tp-executor-reject.c',
  'executor/tp-shutdown.c',
  'executor/tp-executor-submit.c',
  'executor/tp-executor.c',
  'executor/tp-pool-admit.c',
  'executor/tp-pool-growth.c',
  'executor/tp-pool-jobs.c',
  'executor/tp-pool.c',
  'executor/tp-spare.c',
  'executor/tp-timers.c',
  'executor/tp-worker-loop.c',
  'executor/tp-worker.c',

  'context/tp-async.c',
  'context/tp-delivery-source.c',
  'context/tp-home.c',
  'context/tp-mailbox.c',
  'context/tp-notifier.c',

  'task/tp-chain.c',
  'task/tp-group-join.c',
  'task/tp-group-owner.c',
  'task/tp-group-slots.c',
  'task/tp-group-state.c',
  'task/tp-run-delivery.c',
  'task/tp-run.c',
  'task/tp-run-submit.c',
  'task/tp-group-control.c',
  'task/tp-task-group.c',
  'task/tp-task-options.c',
  'task/tp-task-state.c',
  'task/tp-task.c',

  'batch/tp-channel-receiver.c',
  'batch/tp-channel-transfer.c',
  'batch/tp-channel.c',
  'batch/tp-invoke.c',
  'batch/tp-map.c',
  'batch/tp-parallel.c',
  'batch/tp-parts.c',

  'builtin/tp-checksum-task.c',
  'builtin/tp-context-task.c',
  'builtin/tp-gtask.c',
  'builtin/tp-script-child.c',
  'builtin/tp-script-resources.c',
  'builtin/tp-script-task.c',

  'bindings/tp-gjs.c',
  'bindings/tp-js-calls.c',
  'bindings/tp-js-collector.c',
  'bindings/tp-lend-place.c',
  'bindings/tp-python-calls.c',
  'bindings/tp-python-events.c',
  'bindings/tp-vala.c',
)

header_subdir = api_name / 'tpool'
header_dir = get_option('includedir') / header_subdir

install_headers('tpool.h', tpool_headers, subdir: header_subdir)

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

subdir('builtin')

tpool_enums = gnome.mkenums_simple('tp-enum-types',
  sources: files('tp-enums.h', 'tp-script-task.h'),
  header_prefix: '#include <tpool/tp-types.h>',
  decorator: 'TPOOL_EXPORT',
  install_header: true,
  install_dir: header_dir,
)

tpool_c_args = ['-DTPOOL_COMPILATION', '-DG_LOG_DOMAIN="Tp"']
tpool_c_args += cc.get_supported_arguments('-fno-plt', '-fno-semantic-interposition')
if sysprof_dep.found()
  tpool_c_args += '-DTP_ENABLE_SYSPROF'
endif
if get_option('optimization') not in ['0', 'g']
  tpool_c_args += '-DG_DISABLE_CAST_CHECKS'
endif

# The generated source includes the headers of the enumerations by their bare names.
tpool_inc = [root_inc, include_directories('.')]
gmodule_dep = dependency('gmodule-no-export-2.0')
tpool_deps = [gio_dep, gmodule_dep, threads_dep, atomic_dep, sysprof_dep]

libtpool = library(api_name, tpool_sources, tpool_enums,
  include_directories: tpool_inc,
  dependencies: tpool_deps,
  # Without _GNU_SOURCE, the C library declares nothing beyond C11.
  c_args: [tpool_c_args, get_option('portable') ? '-U_GNU_SOURCE' : []],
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
