library_sources += files(
  'attempt.c',
  'conceal.c',
  'dataset.c',
  'folder.c',
  'inspect.c',
  'placeholders.c',
  'role.c',
  'task.c',
)
