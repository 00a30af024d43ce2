library_sources += files(
  'bases.c',
  'inflate.c',
  'overlay.c',
  'records.c',
  'refs.c',
  'scan.c',
  'snapshot.c',
  'stage.c',
  'staged_index.c',
  'store.c',
  'tree.c',
)
