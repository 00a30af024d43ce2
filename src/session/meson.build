library_sources += files(
  'attempt.c',
  'conceal.c',
  'dataset.c',
  'filter.c',
  'folder.c',
  'framing.c',
  'inspect.c',
  'role.c',
  'session.c',
  'task.c',
  'transport.c',
)
