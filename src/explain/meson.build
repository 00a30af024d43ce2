library_sources += files(
  'calls.c',
  'credentials.c',
  'explain.c',
  'files.c',
  'grouping.c',
  'hosts.c',
  'places.c',
  'programs.c',
)
