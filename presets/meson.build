presets = files('claude.json', 'codex.json', 'dev.json', 'gemini.json', 'github.json', 'opencode.json')

install_data(presets, install_dir: preset_directory)
# Beside the programs, where they are found in a build that is not installed.
foreach preset : presets
  configure_file(input: preset, output: '@PLAINNAME@', copy: true)
endforeach
