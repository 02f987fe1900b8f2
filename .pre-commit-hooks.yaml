- id: warpmend
  name: warpmend
  description: Find CUDA code that works only in lock step
  language: python
  entry: warpmend check --format short
  # A file of any ending may hold CUDA, a launch or a setting, so only documents are left out.
  exclude: '(?i)\.(md|rst|adoc|png|jpe?g|svg|pdf)$'
  # A changed launch or header can cause a finding in any file, so the whole project is checked.
  pass_filenames: false
