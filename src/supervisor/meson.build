filter_compiler = executable(
  'filter-compiler',
  'filter_compiler.c',
  include_directories: includes,
  dependencies: dependency('libseccomp'),
  override_options: ['b_sanitize=none'],
)
library_sources += custom_target(output: 'seccomp_filter.h', command: filter_compiler, capture: true)
library_sources += files(
  'command.c',
  'confine.c',
  'descendants.c',
  'detach.c',
  'full_file.c',
  'holdings.c',
  'limiter.c',
  'linger.c',
  'peak.c',
  'protocol.c',
  'sample.c',
  'start.c',
  'supervisor.c',
  'timesheet.c',
)
