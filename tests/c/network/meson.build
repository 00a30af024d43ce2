program = executable(
  'test-grants',
  'test_grants.c',
  dependencies: [internal, cmocka],
  link_args: shortage_arguments,
)
test('grants', program, suite: 'network')

test('lasting', executable('test-lasting', 'test_lasting.c', dependencies: [public, cmocka]), suite: 'network')
