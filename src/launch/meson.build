library_sources += files(
  'binding.c',
  'input.c',
  'launch.c',
  'link.c',
  'output.c',
  'outputs.c',
  'record.c',
  'sandbox.c',
  'scrub.c',
  'streams.c',
  'terminal.c',
  'worker.c',
)
