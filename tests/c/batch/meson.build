program = executable(
  'test-batch',
  'test_batch.c',
  include_directories: includes,
  dependencies: [public, cmocka],
)
test('batch', program, suite: 'batch', timeout: 120)

program = executable(
  'test-batch-shortage',
  'test_shortage.c',
  dependencies: [internal, cmocka],
  link_args: shortage_arguments,
)
test('batch shortage', program, suite: 'batch', timeout: 120)
