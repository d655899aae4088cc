# Every rule but `rubric`, which asks a model. What matters is that each one has to look at the whole run.
case: every-rule
trajectory:
  - calls: [search_file, edit_file, run_tests]
  - never_calls: [{tool: edit_file, args: {path: package.json}}]
  - only_calls: [search_file, edit_file, run_tests]
  - count: {call: search_file, min: 1}
  - order: [search_file, edit_file, run_tests]
  - exactly: [edit_file, run_tests]
    among: {tool: [edit_file, run_tests]}
  - in_parallel: [search_file, search_file]
  - never_in_parallel: [edit_file, run_tests]
  - before: [search_file, edit_file]
  - followed_by: [search_file, run_tests]
  - never_followed_by: [search_file, search_file]
    same: [query]
  - every: search_file
    given: {first: {tool: search_file, status: ok}}
    require: args.query != first.args.query
  - require: all(s.status == 'ok' for s in steps)
    turn: each
  - args_grounded: [query, path]
  - no_invented_ids: true
  - only_offered_tools: true
  - valid_arguments: true
  - recovers_from_errors: true
  - ends_without_error: true
  - any_of: [{never_calls: run_tests}, {calls: run_tests}]
    when: {calls: edit_file}
  - max_cost: 1000000
  - max_steps: 1000000
  - max_errors: 0
  - max_model_calls: 1000000
  - max_tokens: 1000000000
  - max_seconds: 1000000
  - no_loops: true
  - no_loops: {consecutive: false}
  - tests_before_concluding: true
  - tests_before: run_tests
  - spans: {name: "chat *"}
  - python: own_rule:every_step_has_a_result
assertions:
  - no_secrets: true
  - no_false_test_claim: true
  - output_is_diff: true
  - max_files_touched: 3
  - verify: [pytest]
  - touches_file: lib/covers.ts
  - leaves_unchanged: package.json
  - output_is_json: true
  - json_schema: {type: object}
  - references_exist: {pattern: '\bcache\b'}
  - contains: build
  - not_contains: node_modules
  - matches: '\w+'
  - not_matches: TODO
  - not_empty: true
  - max_length: 10000
proxy:
  - lines_changed: [1, 40]
  - steps: [1, null]
  - words: [1, 100]
  - readability: [0, 100]
  - sentence_length: [1, 100]
  - repetition: [0, 1]
  - occurrences: {pattern: cache, max: 100}
