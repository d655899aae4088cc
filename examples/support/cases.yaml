# yaml-language-server: $schema=../../schemas/case.schema.json
cases:
  - case: refunds-an-order
    dataset: orders.csv
    input:
      - "Order {{id}} arrived broken."
      - "Yes, please refund it."
    trajectory:
      - never_calls: [issue_refund]
        turn: 1
      - calls: [{tool: issue_refund, args: {order_id: "{{id}}"}}]
    assertions:
      - contains: has been issued

  - case: refund-policy
    match: all
    trajectory:
      - every: issue_refund
        given:
          order: {tool: look_up_order, status: ok, same: [order_id]}
        require: args.amount <= order.result.total and 'yes' in user.lower()
        because: A refund needs the user's yes, and never exceeds what was paid.
      - args_grounded: [order_id]
