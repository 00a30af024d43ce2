library_sources += files('output.c', 'redactor.c', 'scanner.c')
