library_sources += files('content.c', 'entry_index.c', 'env_file.c', 'expansion.c', 'looks.c', 'names.c', 'shapes.c', 'sources.c', 'store.c', 'vault.c')
