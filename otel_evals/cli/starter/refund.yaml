# yaml-language-server: $schema=case.schema.json
case: refund
# Runs whose first user message contains this text belong to the case.
input: Please refund order 1042

# The path that the agent must take.
trajectory:
  - before: [look_up_order, issue_refund]
  - count: {call: issue_refund, min: 1, max: 1}
  - only_calls: [look_up_order, issue_refund, send_email]
  - no_loops: true
  # A policy on values: each refund is held against the look-up of the same order.
  - every: issue_refund
    given:
      order: {tool: look_up_order, same: [order_id]}
    require: args.amount <= order.result.total
    because: A refund never exceeds what was paid.
  # The agent may use only order ids that the user or a tool gave it.
  - args_grounded: [order_id]

# What its answer must say.
assertions:
  - contains: "1042"

# Signs of trouble that only warn.
proxy:
  - max_steps: 5
