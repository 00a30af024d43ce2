library_sources += files(
  'binding.c',
  'input.c',
  'launch.c',
  'output.c',
  'outputs.c',
  'record.c',
  'scrub.c',
  'streams.c',
  'terminal.c',
  'worker.c',
)
