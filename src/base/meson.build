base_sources = files('arena.c', 'buffer.c', 'error.c', 'file.c', 'json.c', 'process.c', 'text.c', 'tree.c')
