library_sources += files(
  'broker.c',
  'call.c',
  'filter.c',
  'listener.c',
  'owners.c',
  'perf.c',
  'refusals.c',
  'resolve.c',
  'table.c',
)
