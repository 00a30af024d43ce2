library_sources += files(
  'changes.c',
  'covering.c',
  'lookout.c',
  'repositories.c',
  'scope.c',
  'sentry.c',
)
