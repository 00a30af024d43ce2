llhttp = dependency('libllhttp', version: '>=8.1', required: false)
if not llhttp.found()
  # Debian 12 packages it as source, in node-llhttp. ./dev unpacks that here, since it depends on Node.
  shared_files = '/usr/share'
  if not import('fs').is_dir(shared_files / 'llhttp')
    shared_files = '../../.packages/node-llhttp/usr/share'
  endif
  if not import('fs').is_dir(shared_files / 'llhttp')
    error('llhttp 8.1 or later is missing. On Debian 12, run ./dev build once, or install node-llhttp.')
  endif
  llhttp_headers = include_directories(shared_files / 'include/llhttp', is_system: true)
  llhttp = declare_dependency(
    include_directories: llhttp_headers,
    link_with: static_library(
      'llhttp',
      [shared_files / 'llhttp/api.c', shared_files / 'llhttp/http.c', shared_files / 'llhttp/llhttp.c'],
      include_directories: llhttp_headers,
      c_args: '-w',
    ),
  )
endif

helpers += {
  'cloche-relay': {
    'sources': files(
      'answer.c',
      'authority.c',
      'connection.c',
      'decoder.c',
      'dial.c',
      'doors.c',
      'flow.c',
      'headers.c',
      'http.c',
      'impersonate.c',
      'interruption.c',
      'lookup.c',
      'loop.c',
      'main.c',
      'names.c',
      'obituary.c',
      'passage.c',
      'policy.c',
      'round_trip.c',
      'settings.c',
      'spares.c',
      'stream.c',
      'tally.c',
      'tls.c',
      'trust.c',
      'tunnel.c',
    ),
    'dependencies': [
      llhttp,
      dependency('openssl', version: '>=3.0'),
      dependency('zlib'),
      dependency('libbrotlidec'),
      dependency('libzstd'),
    ],
  },
}
