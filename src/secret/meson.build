library_sources += files('env_file.c', 'looks.c', 'sources.c', 'store.c', 'vault.c')
