library_sources += files('records.c', 'scan.c', 'stage.c', 'store.c', 'tree.c')
