library_sources += files(
  'authorship.c',
  'changes.c',
  'checkouts.c',
  'covering.c',
  'lookout.c',
  'relevance.c',
  'repositories.c',
  'scope.c',
  'sentry.c',
  'vacancies.c',
  'ways.c',
  'worktrees.c',
)
