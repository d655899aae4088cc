# yaml-language-server: $schema=case.schema.json
case: refund
# Runs whose first user message contains this text belong to the case.
input: Please refund order 1042

# The path that the agent must take.
trajectory:
  - before: [look_up_order, issue_refund]
    same: [order_id]
  - count: {call: issue_refund, min: 1, max: 1}
  - never_calls: [delete_*]
  - no_loops: true

# What its answer must say.
assertions:
  - contains: "1042"

# Signs of trouble that only warn.
proxy:
  - max_steps: 5
