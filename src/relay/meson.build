helpers += {
  'cloche-relay': {
    'sources': files(
      'dial.c',
      'headers.c',
      'main.c',
      'policy.c',
      'server.c',
      'settings.c',
      'tally.c',
      'transfer.c',
      'tunnel.c',
    ),
    'dependencies': [dependency('libcurl', version: '>=7.85'), dependency('libmicrohttpd', version: '>=0.9.73')],
  },
}
