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
if host_machine.cpu_family() in ['x86_64', 'aarch64']
  executable('fail-call', 'fail_call.c', dependencies: internal)
endif
foreach name, program : programs
  is_static = name not in helpers
  executable(
    name + '-short-of-memory',
    'fail_allocation.c',
    objects: program.extract_all_objects(recursive: false),
    include_directories: includes,
    link_with: archive,
    # Jansson is static, so that its allocations are wrapped too.
    dependencies: [
      dependency('jansson', static: true),
      is_static ? static_libraries : [libraries, helpers[name]['dependencies']],
    ],
    link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'] + (static and is_static ? ['-static-pie'] : []),
  )
endforeach

# For tests/landlock.
executable('racer', 'racer.c', dependencies: dependency('threads'))
