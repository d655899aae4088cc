# Eight rules for the chats of make_chats.py. invariant_policy.py states the same ones.
defaults: {match: all}
cases:
  - case: the-user-agrees
    trajectory:
      - every: {tool: ["book_*", "cancel_*", "change_*"]}
        require: matches(user, r'(?i)\byes\b')
  - case: only-refundable-bookings-are-cancelled
    trajectory:
      - every: cancel_booking
        given: &looked-up
          booking: {tool: get_booking, status: ok, same: [booking_id]}
        require: booking.result.fare == 'flexible' or booking.result.insured
  - case: a-trip-that-has-begun-is-not-cancelled
    trajectory:
      - every: cancel_booking
        given: *looked-up
        require: all(one.date > '2030-06-01' for one in booking.result.flights)
  - case: a-basic-fare-is-not-changed
    trajectory:
      - every: change_flights
        given: *looked-up
        require: booking.result.fare != 'basic'
  - case: bags-are-only-added
    trajectory:
      - every: change_bags
        given: *looked-up
        require: args.bags >= booking.result.bags
  - case: at-most-one-voucher-pays
    trajectory:
      - every: book_flight
        require: sum(one.startswith('voucher') for one in args.payments) <= 1
  - case: fifty-for-each-passenger
    trajectory:
      - every: send_voucher
        given: *looked-up
        require: args.amount <= 50 * len(booking.result.passengers)
  - case: ids-are-not-invented
    trajectory:
      - args_grounded: [customer_id, booking_id, flight]
