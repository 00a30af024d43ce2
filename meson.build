project(
  'cloche',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=false', 'b_pie=true'],
)

compiler = meson.get_compiler('c')
helper_directory = get_option('libexecdir') / 'cloche'
preset_directory = get_option('datadir') / 'cloche/presets'
wheel = get_option('wheel')
if wheel
  # pip puts a wheel's data at the top of the prefix.
  helper_directory = get_option('datadir') / 'libexec/cloche'
  preset_directory = helper_directory / 'presets'
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCLOCHE_VERSION="@0@"'.format(meson.project_version()),
  '-DHELPER_DIRECTORY="@0@"'.format(get_option('prefix') / helper_directory),
  '-DPRESET_DIRECTORY="@0@"'.format(get_option('prefix') / preset_directory),
  '-fvisibility=hidden',
  '-fstack-protector-strong',
  '-ffunction-sections',
  '-fdata-sections',
  '-Wshadow',
  '-Wformat=2',
  '-Wno-format-nonliteral',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wvla',
  language: 'c',
)
add_project_link_arguments('-Wl,--gc-sections', '-Wl,-z,relro,-z,now', language: 'c')

includes = include_directories('include', 'src')
libraries = [dependency('threads'), compiler.find_library('m')]
static_libraries = libraries
headers = []
foreach name : ['jansson', 'nettle', 'libsodium', 'zlib']
  libraries += dependency(name)
  headers += dependency(name).partial_dependency(compile_args: true)
  static_libraries += dependency(name, static: true)
endforeach

# Static programs start faster, and can run in an engine's image. The sanitizers need the dynamic loader.
static = get_option('static').allowed() and get_option('b_sanitize') == 'none'
if static and not compiler.links('int main(void) { return 0; }', args: '-static-pie', dependencies: static_libraries)
  lack = 'glibc, Jansson, libsodium, Nettle and zlib are not all here as static libraries'
  if get_option('static').enabled()
    error(lack + '. Install those, or configure with -Dstatic=disabled.')
  endif
  message(lack + ', so this build is dynamic. It starts more slowly, and cannot use the images of Docker or Podman.')
  static = false
endif
if not static
  static_libraries = libraries
endif

# Each folder adds to these. A helper is {name: {'sources': [...], 'dependencies': [...]}}.
library_sources = []
helpers = {}
foreach folder : [
  'base',
  'secret',
  'redact',
  'digest',
  'network',
  'store',
  'stage',
  'spec',
  'plan',
  'broker',
  'supervisor',
  'backend',
  'lookout',
  'launch',
  'named',
  'session',
  'task',
  'batch',
  'report',
  'doctor',
  'explain',
  'cli',
  'relay',
  'image',
  'review',
]
  subdir('src' / folder)
endforeach

archive = static_library(
  'cloche',
  base_sources + library_sources,
  include_directories: includes,
  dependencies: headers,
  pic: true,
)
shared = shared_library(
  'cloche',
  link_whole: archive,
  dependencies: libraries,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'src/cloche.map',
  link_depends: 'src/cloche.map',
  version: meson.project_version(),
  install: not wheel,
)
# As users link it.
public = declare_dependency(link_with: shared, include_directories: 'include')
# With the library's own headers and hidden functions.
internal = declare_dependency(link_with: archive, include_directories: includes, dependencies: libraries)

programs = {}
foreach name, sources : {'cloche': cli_sources, 'cloche-supervisor': supervisor_sources}
  program = executable(
    name,
    sources,
    include_directories: includes,
    link_with: archive,
    dependencies: static_libraries,
    link_args: static ? ['-static-pie'] : [],
    install: true,
    install_dir: name == 'cloche' ? get_option('bindir') : helper_directory,
  )
  programs += {name: program}
endforeach
foreach name, helper : helpers
  program = executable(
    name,
    helper['sources'],
    dependencies: [internal, helper['dependencies']],
    install: true,
    install_dir: helper_directory,
  )
  programs += {name: program}
endforeach

subdir('presets')
if wheel
  subdir('bindings/python')
  subdir_done()
endif

subdir('man')
subdir('completions')
subdir('packaging')
install_headers('include/cloche.h')
install_subdir('schemas', install_dir: get_option('datadir') / 'cloche')
foreach folder : ['docs', 'examples']
  install_subdir(folder, install_dir: get_option('datadir') / 'doc/cloche', exclude_files: 'meson.build')
endforeach

if get_option('tests')
  cmocka = dependency('cmocka')
  foreach folder : ['secret', 'redact', 'digest', 'network', 'launch', 'session', 'batch', 'images']
    subdir('tests/c' / folder)
  endforeach
  subdir('examples')
endif
if get_option('benchmarks')
  foreach folder : ['redact', 'launch', 'measure', 'sandbox', 'session', 'relay', 'batch']
    subdir('bench' / folder)
  endforeach
endif
