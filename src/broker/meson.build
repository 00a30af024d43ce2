library_sources += files(
  'broker.c',
  'call.c',
  'filter.c',
  'listener.c',
  'refusals.c',
  'resolve.c',
  'table.c',
)
