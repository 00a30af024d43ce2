library_sources += files(
  'cursor.c',
  'filter.c',
  'framing.c',
  'session.c',
  'transport.c',
  'turn.c',
)
