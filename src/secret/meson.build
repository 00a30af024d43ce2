library_sources += files('content.c', 'env_file.c', 'looks.c', 'shapes.c', 'sources.c', 'store.c', 'vault.c')
