library_sources += files(
  'broker.c',
  'call.c',
  'filter.c',
  'identity.c',
  'listener.c',
  'owners.c',
  'perf.c',
  'refusals.c',
  'renames.c',
  'resolve.c',
  'table.c',
)
