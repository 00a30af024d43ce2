library_sources += files('apply.c', 'copy.c', 'entries.c', 'launch_file.c', 'secret_options.c', 'settings.c', 'spec.c')
