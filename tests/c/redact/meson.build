test(
  'redact-vectors',
  executable('redact-vectors', 'vectors.c', dependencies: [internal, cmocka]),
  args: files('vectors.json'),
)
test(
  'redact-oracle',
  executable('redact-oracle', 'oracle.c', 'brute_force.c', 'disguises.c', dependencies: internal),
  timeout: 120,
)
test('redact-echo', executable('redact-echo', 'echo.c', dependencies: internal), timeout: 120)
test('redact-holding', executable('redact-holding', 'holding.c', dependencies: [internal, cmocka]))
test(
  'redact-memory',
  executable('redact-memory', 'memory.c', dependencies: [internal, cmocka], link_args: shortage_arguments),
)
