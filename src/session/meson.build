library_sources += files(
  'attempt.c',
  'conceal.c',
  'cursor.c',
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
