executable('launch-host', 'host.c', include_directories: includes, dependencies: [public, dependency('threads')])
