library_sources += files('apply.c', 'copy.c', 'entries.c', 'launch_file.c', 'settings.c', 'spec.c')
