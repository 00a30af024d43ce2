foreach name : ['host', 'worker']
  program = executable('test-' + name, 'test_@0@.c'.format(name), dependencies: [public, cmocka, libraries])
  test(name, program, suite: 'launch', timeout: 120)
endforeach
