# yaml-language-server: $schema=../../schemas/case.schema.json
case: the-fix-works
input: "Issue #482"
workspace: project
assertions:
  - touches_file: shelf.py
  - max_files_touched: 1
  - lines_changed: [1, 4]
  - verify: [python3, -m, unittest]
trajectory:
  - tests_before_concluding: true
