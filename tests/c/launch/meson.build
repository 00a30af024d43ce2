foreach name : ['explain', 'host', 'named', 'pool', 'sandbox', 'streams', 'worker']
  program = executable('test-' + name, 'test_@0@.c'.format(name), dependencies: [public, cmocka, libraries])
  test(name, program, suite: 'launch', timeout: 120)
endforeach

test('spec', executable('test-spec', 'test_spec.c', dependencies: [internal, cmocka]), suite: 'launch', timeout: 120)

test('filter', executable('test-filter', 'test_filter.c', dependencies: [internal, cmocka]), suite: 'launch')

test('plan', executable('test-plan', 'test_plan.c', dependencies: [internal, cmocka]), suite: 'launch')

# For tests/backends.
executable('through-library', 'through_library.c', dependencies: public)

test('outputs', executable('test-outputs', 'test_outputs.c', dependencies: [internal, cmocka]), suite: 'launch')

# For tests/faults.
executable('soak', 'soak.c', dependencies: [public, dependency('threads')])
if static
  executable('fail-call', 'fail_call.c', dependencies: internal)
endif
executable(
  'cloche-short-of-memory',
  cli_sources + files('fail_allocation.c'),
  include_directories: includes,
  link_with: archive,
  # Static, so that their allocations are wrapped too.
  dependencies: [static_libraries, dependency('jansson', static: true)],
  link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'] + (static ? ['-static-pie'] : []),
)

# For tests/landlock.
executable('racer', 'racer.c', dependencies: dependency('threads'))
