library_sources += files('apply.c', 'configure.c', 'copy.c', 'entries.c', 'launch_file.c', 'presets.c', 'settings.c', 'spec.c')
