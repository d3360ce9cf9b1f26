- id: linkscent-link
  name: linkscent link
  description: Fails if the pages of a folder could get more links to each other.
  language: python
  entry: linkscent link --check
  # One new page can give any other page a link, so the whole folder is checked. Set `args` to name it.
  args: [.]
  pass_filenames: false
  files: (?i)\.(md|markdown|mdx|txt|x?html|htm)$
