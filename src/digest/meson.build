library_sources += files('cache.c', 'canonical.c', 'content.c', 'digest.c', 'walk.c')
