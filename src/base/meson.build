base_sources = files(
  'arena.c',
  'buffer.c',
  'cpus.c',
  'error.c',
  'file.c',
  'json.c',
  'path.c',
  'process.c',
  'socket.c',
  'suggest.c',
  'text.c',
  'tree.c',
)
