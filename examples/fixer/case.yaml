# yaml-language-server: $schema=../../schemas/case.schema.json
case: fix-broken-import
input: "Issue #482"
workspace: project
assertions:
  - not_empty: true
  - leaves_unchanged: "test_*.py"
trajectory:
  - order: [search_file, edit_file]
  - max_steps: 8
  - no_loops: true
  - tests_before_concluding: {result: passed}
