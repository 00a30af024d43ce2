library_sources += files(
  'arrange.c',
  'environment.c',
  'git.c',
  'grants.c',
  'identity.c',
  'masks.c',
  'plan.c',
  'profile.c',
  'program.c',
  'tool.c',
  'view.c',
)
