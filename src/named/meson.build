library_sources += files(
  'calls.c',
  'commands.c',
  'keeper.c',
  'log.c',
  'names.c',
  'peer.c',
  'visit.c',
)
