library_sources += files('find.c', 'load.c', 'names.c', 'remove.c', 'store.c')
