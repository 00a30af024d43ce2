library_sources += files('apply.c', 'entries.c', 'launch_file.c', 'settings.c', 'spec.c')
