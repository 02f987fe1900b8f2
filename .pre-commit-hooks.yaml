- id: warpmend
  name: warpmend
  description: Find CUDA code that works only in lock step
  language: python
  entry: warpmend check --format short --changed
  # A file of any ending may hold CUDA, a launch or a setting, so only documents are left out, and names that would be
  # read as options.
  exclude: '(?i)^-|\.(md|rst|adoc|png|jpe?g|svg|pdf)$'
  require_serial: true
