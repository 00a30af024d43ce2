library_sources += files('doctor.c')
