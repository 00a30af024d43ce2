library_sources += files('find.c', 'load.c', 'names.c', 'remove.c', 'store.c')
library_sources += files('../plan/image.c', '../plan/layout.c')
