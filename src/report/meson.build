library_sources += files(
  'chart.c',
  'data.c',
  'html.c',
  'labels.c',
  'page.c',
  'read.c',
  'report.c',
  'results.c',
  'skim.c',
  'statistics.c',
  'text.c',
)
