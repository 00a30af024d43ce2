library_sources += files(
  'binding.c',
  'input.c',
  'launch.c',
  'output.c',
  'record.c',
  'scrub.c',
  'terminal.c',
  'worker.c',
)
