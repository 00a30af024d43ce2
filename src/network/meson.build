library_sources += files('helper.c', 'host.c', 'listen.c', 'relay.c', 'resolve.c', 'route.c')
