library_sources += files(
  'attempt.c',
  'conceal.c',
  'dataset.c',
  'folder.c',
  'inspect.c',
  'options.c',
  'placeholders.c',
  'role.c',
  'state.c',
  'task.c',
)
